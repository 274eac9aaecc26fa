"""Counts, sums, means, variances and quantiles, with intervals."""

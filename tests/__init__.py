"""The tests, and the harness that the benchmarks and the long checks share with them."""

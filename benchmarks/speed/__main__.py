"""Time every feature, and print the tables of docs/benchmarks.md. Run it on an idle machine."""

import argparse
import warnings

from benchmarks import bounded_range, dashboard, loading, local, means
from benchmarks.speed import features, startup, throughput

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", help="any of the headings that a whole run prints")
parser.add_argument("--rows", type=int, nargs="+", default=[10_000, 1_000_000, 10_000_000])
parser.add_argument("--only", default="", help="the features whose names contain this")
parser.add_argument("--patience", type=float, default=5, help="leave out what would take more seconds than this")
options = parser.parse_args()
warnings.simplefilter("ignore")

PARTS = {
    "features": lambda: features.report(options.rows, options.patience, options.only),
    "throughput": throughput.report,
    "startup": startup.report,
    "loading": loading.report,
    "local": local.speed,
    "kashin": means.kashin_speed,
    "gravity": bounded_range.main,
    "dashboard": dashboard.main,
}
for name in options.parts or PARTS:
    print(f"\n## {name}\n", flush=True)
    PARTS[name]()

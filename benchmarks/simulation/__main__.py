"""Print every case behind docs/statistics.md: python -m benchmarks.simulation [CLAIM ...] [--experiments 400]"""

import argparse
import sys

from benchmarks.simulation import claims, designs, lags, ramps
from benchmarks.simulation.sticky import sticky_bias
from benchmarks.simulation.tables import Claim, markdown

CLAIMS = {
    "false-verdicts": Claim("False verdicts in A/A tests (at most 5%)", claims.false_verdicts),
    "coverage": Claim("Coverage at every look (at least 95%, within simulation error)", claims.coverage),
    "history": Claim("Users to a verdict, with history (at most half)", claims.users_with_history),
    "no-history": Claim("Users to a verdict, without history", claims.users_without_history),
    "sticky": Claim("Bias from variance reduction after a sticky split (none)", sticky_bias),
    "ratio-check": Claim("False alarms of the ratio check (at most 0.1%)", claims.ratio_alarms),
    "segments": Claim("False findings among 20 segments (at most 5%)", claims.false_segments),
    "accounts": Claim("Accounts (wrong at most 5%)", designs.accounts),
    "ramps": Claim("Ramps (wrong at most 5%, on at most 0.65 of the last step's users)", ramps.ramps),
    "windows": Claim("Windows (wrong at most 5%)", lags.windows),
    "sooner": Claim(
        "Outcomes that only come sooner (wrong at most 5%; a real win held up by at most a quarter)", lags.sooner
    ),
    "percentiles": Claim("Percentiles (wrong at most 5%)", designs.percentiles),
    "calibration": Claim("A judge corrected by labels (wrong at most 5%)", designs.calibration),
    "planned-end": Claim("A planned end (wrong at most 5%)", designs.planned_end),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("claims", nargs="*", metavar="CLAIM", help=f"any of {', '.join(CLAIMS)}; by default all")
    parser.add_argument("--experiments", type=int, default=400)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if unknown := set(options.claims) - CLAIMS.keys():
        parser.error(f"{', '.join(sorted(unknown))}: choose from {', '.join(CLAIMS)}")
    broken = 0
    for name in options.claims or CLAIMS:
        rows = list(CLAIMS[name].rows(options.seed, options.experiments))
        broken += sum(row.holds is False for row in rows)
        print(f"### {CLAIMS[name].title}\n\n{markdown(rows)}\n", flush=True)
    print(f"Cells that fall short: {broken}")
    return 1 if broken else 0


if __name__ == "__main__":
    sys.exit(main())

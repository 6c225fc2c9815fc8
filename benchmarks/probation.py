"""Which candidate serves four periods after the loop's default gate has ruled on it, on a holdout of 14 rows."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from probations import trial

TRIALS = 2000

if __name__ == "__main__":
    print("| Lag-1 correlation | Candidate's error | Promoted | Serves four periods later | Error served until then |")
    print("|---|---|---|---|---|")
    for persistence in (0, 0.5, 0.8):
        for error in (1.25, 0.75):
            promoted, serving, served = trial(error, persistence, TRIALS)
            print(
                f"| {persistence} | {error - 1:+.0%} | {promoted:.1%} | {serving:.1%} | {served - 1:+.1%} |", flush=True
            )

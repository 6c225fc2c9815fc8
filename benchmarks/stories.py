"""Score the verdicts on the generated stories: python benchmarks/stories.py [SEEDS] [FIRST_SEED] [--alone]"""

import runpy
import sys
from pathlib import Path

import numpy as np

if __name__ == "__main__":
    stories = runpy.run_path(str(Path(__file__).parent.parent / "tests" / "stories.py"))
    many, first = [*map(int, filter(str.isdigit, sys.argv[1:])), 0][:2] if len(sys.argv) > 1 else (20, 0)
    for fleet in stories["FLEETS"]:
        given = stories["verdicts"](fleet, range(first, first + many), alone="--alone" in sys.argv)
        shares, false_actions = stories["score"](fleet, given)
        print(
            f"{fleet}: {len(shares)} stories, right {np.mean([*shares.values()]):.1%}, false actions {false_actions:.2%}"
        )
        for name, share in shares.items():
            if share < 1:
                print(
                    f"  {name:<42}{share:>5.0%}", *(f"{v}/{cause} {n}" for (v, cause), n in given[name].most_common())
                )

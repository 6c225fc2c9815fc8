"""Score the verdicts on the generated stories of tests/stories.py."""

import argparse
import runpy
from pathlib import Path
from statistics import mean

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=40)
    parser.add_argument("--first", type=int, default=1000, help="the first seed")
    parser.add_argument("--alone", action="store_true", help="give each story a log of its own")
    options = parser.parse_args()
    stories = runpy.run_path(str(Path(__file__).parent.parent / "tests" / "stories.py"))
    for fleet in stories["FLEETS"]:
        given = stories["verdicts"](fleet, range(options.first, options.first + options.seeds), alone=options.alone)
        shares, false_actions = stories["score"](fleet, given)
        print(f"{fleet}: {len(shares)} stories, right {mean(shares.values()):.1%}, false actions {false_actions:.2%}")
        for name, share in shares.items():
            if share < 0.95:
                print(f"  {name:<42}{share:>5.0%}", *(f"{v}/{cause} {n}" for (v, cause), n in given[name].items()))

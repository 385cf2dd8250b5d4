"""Draw added wait by step from the benchmark's JSON. Usage: chart.py OUTPUT RESULTS.json…"""

import json
import statistics
import sys
from pathlib import Path

from matplotlib.figure import Figure

SHOWN = ("lone", "steady", "slow", "very-fast", "two-humped", "very-slow")
COLOURS = {"create": "#0072b2", "attach": "#56b4e9", "detach": "#e69f00"}

if __name__ == "__main__":
    results = [result for path in sys.argv[2:] for result in json.loads(Path(path).read_text())]
    drivers = list(dict.fromkeys(result["driver"] for result in results))
    figure = Figure(figsize=(8, 5), layout="constrained")
    axes, ticks = figure.subplots(), {}
    for row, workload in enumerate(SHOWN):
        for offset, driver in enumerate(drivers):
            runs = [each for each in results if (each["workload"], each["driver"]) == (workload, driver)]
            place, total = row * (len(drivers) + 0.7) + offset, 0
            for step, colour in COLOURS.items():
                seconds = statistics.mean(run["added_by_step"][step] for run in runs)
                axes.barh(place, seconds, 0.9, left=total, color=colour, label=None if ticks else step)
                total += seconds
            axes.annotate(f"{total:.2f} s", (total, place), (4, 0), textcoords="offset points", va="center")
            ticks[place] = f"{workload}: {driver}"
    axes.set_yticks(list(ticks), list(ticks.values()))
    axes.invert_yaxis()
    axes.margins(x=0.12)
    axes.set(
        title="Wait added to a simulated EC2's own time", xlabel="seconds for each volume; shorter is better"
    )
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(sys.argv[1], dpi=110)

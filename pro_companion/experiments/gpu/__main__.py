"""Execute a notebook with its switch on, without Jupyter, and save its figures in ``figures``."""

import json
import re
import sys
import warnings
from pathlib import Path

import matplotlib.pyplot as plt

notebook = Path(sys.argv[1])
plt.switch_backend("agg")
warnings.filterwarnings("ignore", ".*non-interactive.*")  # What plt.show() says here.
figures = Path("figures").resolve()
figures.mkdir(exist_ok=True)
namespace = {"__name__": "__main__", "display": print}
for number, cell in enumerate(json.loads(notebook.read_bytes())["cells"], 1):
    source = "".join(cell["source"]) if cell["cell_type"] == "code" else ""
    source = re.sub("(?m)^FULL = False", "FULL = True", source)
    source = re.sub("(?m)^( *)[%!][A-Za-z].*", r"\1pass", source)  # Such as "%pip install".
    exec(compile(source, f"{notebook.name}, cell {number}", "exec"), namespace)
    for count, figure in enumerate(plt.get_fignums(), 1):
        plt.figure(figure).savefig(figures / f"{notebook.stem}-{number}-{count}.png")
    plt.close("all")

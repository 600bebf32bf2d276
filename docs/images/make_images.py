"""Regenerate the tutorials' images by running the tutorials' own code blocks.

    python docs/images/make_images.py

Needs `qsvd` and `chromium` on the PATH. The images are written beside this script.
"""

import contextlib
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image

OUTPUT_DIRECTORY = Path(__file__).resolve().parent
TUTORIAL_DIRECTORY = OUTPUT_DIRECTORY.parent / "tutorials"
CODE_BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def run_tutorial(name):
    namespace = {}
    for language, code in CODE_BLOCK.findall((TUTORIAL_DIRECTORY / name).read_text("utf-8")):
        if language == "python":
            exec(code, namespace)
        else:
            subprocess.run(["sh", "-ec", code], check=True)


def save_report_screenshot():
    # Chromium's sandbox does not start as root, and the report contains no scripts.
    options = ["--headless", "--no-sandbox", "--hide-scrollbars", "--window-size=900,900"]
    report_url = Path("report.html").resolve().as_uri()
    subprocess.run(["chromium", *options, "--screenshot=report.png", report_url], check=True)
    screenshot = Image.open("report.png").convert("RGB").quantize(64)
    screenshot.save(OUTPUT_DIRECTORY / "tutorial-report.png", optimize=True)


def save_defect_map_figure():
    paths = ["new_parts/0.png", "maps/0.png.map.png", "maps/0.png.overlay.jpg"]
    figure = Figure(figsize=(9, 2.3), layout="constrained")
    for axes, path in zip(figure.subplots(1, len(paths)), paths, strict=True):
        axes.imshow(Image.open(path).convert("RGB"))
        axes.set_title(path)
        axes.set_axis_off()
    figure.savefig(OUTPUT_DIRECTORY / "tutorial-defect-map.jpg")


def main():
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        run_tutorial("researchers.md")
        shutil.copy("tutorial-svd.jpg", OUTPUT_DIRECTORY)
        run_tutorial("inspectors.md")
        save_report_screenshot()
        save_defect_map_figure()


if __name__ == "__main__":
    main()

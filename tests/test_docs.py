"""The manual's code blocks run, its links resolve, and its reference pages are complete."""

import csv
import re
import shlex
import tomllib
from pathlib import Path

import pytest

from optional_packages import skip_if_imports_missing
from qsvd.cli import app
from qsvd.learn.recipes.definitions import RECIPES

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.rglob("*.md"))]
CODE_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def get_page_id(page):
    return page.relative_to(ROOT).as_posix()


def read_code_blocks(page):
    """Return the page's code blocks, as pairs of a language and source code."""
    return CODE_BLOCK.findall(page.read_text("utf-8"))


def has_python_block(page):
    return any(language == "python" for language, _ in read_code_blocks(page))


def read_anchors(page):
    """Return the anchors that GitHub generates for the page's headings."""
    prose = CODE_BLOCK.sub("", page.read_text("utf-8"))
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def run_commands(script):
    for line in script.splitlines():
        program, *arguments = shlex.split(line, comments=True)
        assert program == "qsvd"
        assert not app(arguments, standalone_mode=False)


def check_image_examples(namespace):
    assert len(list(Path().glob("*.jpg"))) == 7
    compute_psnr = namespace["compute_psnr"]
    psnrs = [compute_psnr(a) for a in list(namespace["panels"].values())[1:]]
    assert psnrs == sorted(psnrs, reverse=True)
    assert compute_psnr(namespace["restored"]) > compute_psnr(namespace["damaged"]) + 12
    assert compute_psnr(namespace["denoised"]) > compute_psnr(namespace["noisy"]) + 5
    assert abs(namespace["background"] - namespace["scene"]).max() < 0.02
    assert abs(namespace["moving"][30:46, 79:95]).max(axis=-1).min() > 0.05
    psnrs = [compute_psnr(a) for a in namespace["approximations"].values()]
    assert psnrs == sorted(psnrs, reverse=True)
    assert min(compute_psnr(namespace["saved"]), compute_psnr(namespace["tinted"])) > 40
    assert (namespace["decoded"] == namespace["bits"]).mean() > 0.99
    assert (namespace["recovered"] == namespace["bits"]).mean() > 0.95


def check_pytorch_example(namespace):
    assert namespace["trained_psnr"] > namespace["untrained_psnr"] + 2
    assert namespace["trained_psnr"] > namespace["noisy_psnr"] + 6


def check_inspector_tutorial(_namespace):
    for path in ("report.html", "grades.csv", "maps/0.png.map.png", "maps/0.png.overlay.jpg"):
        assert Path(path).is_file()
    (defect,) = csv.DictReader(Path("defects.csv").read_text().splitlines())
    assert 2.2 < float(defect["length"]) < 3.3


RESULT_CHECKS = {
    DOCS / "guide/examples.md": check_image_examples,
    DOCS / "guide/pytorch.md": check_pytorch_example,
    DOCS / "tutorials/inspectors.md": check_inspector_tutorial,
}


@pytest.mark.parametrize("page", [*filter(has_python_block, PAGES)], ids=get_page_id)
@pytest.mark.usefixtures("short_training")
def test_code_blocks_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "example"}
    for language, code in read_code_blocks(page):
        if language == "python":
            skip_if_imports_missing(code)
            exec(compile(code, page.name, "exec"), namespace)
        elif language == "sh" and page.parent.name == "tutorials":
            # Commands outside the tutorials refer to the reader's own files.
            run_commands(code)
    if page in RESULT_CHECKS:
        RESULT_CHECKS[page](namespace)


def test_result_checks_refer_to_existing_pages():
    assert set(RESULT_CHECKS) <= set(PAGES)


@pytest.mark.parametrize("page", PAGES, ids=get_page_id)
def test_relative_links_resolve(page):
    for link in re.findall(
        r"\]\((?!https?:)([^)]+)\)", CODE_BLOCK.sub("", page.read_text("utf-8"))
    ):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in read_anchors(target), link


def test_site_navigation_lists_every_page():
    navigation = tomllib.loads((ROOT / "zensical.toml").read_text("utf-8"))["project"]["nav"]
    expected = {page.relative_to(DOCS).as_posix() for page in DOCS.rglob("*.md")}
    assert set(re.findall(r"[\w/-]+\.md", str(navigation))) == expected


def test_command_reference_lists_every_recipe():
    text = (DOCS / "reference/commands.md").read_text("utf-8")
    assert [name for name in RECIPES if f"`{name}`" not in text] == []

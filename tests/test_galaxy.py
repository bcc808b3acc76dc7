"""What can be checked of the Galaxy wrappers without a Galaxy. `make test-galaxy` runs them."""

import importlib
import subprocess
import sys
import tomllib
from pathlib import Path
from xml.etree import ElementTree

import click
import pytest

from hapweave import __version__
from hapweave.reports.page import Page

ROOT = Path(__file__).parents[1]
GALAXY = ROOT / "galaxy"
EXECUTABLES = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]
MACROS = {macro.get("name"): macro for macro in ElementTree.parse(GALAXY / "macros.xml").getroot()}


def parameters(element):
    yield from element.iterfind(".//param[@argument]")
    for use in element.iter("expand"):
        yield from parameters(MACROS[use.get("macro")])


@pytest.mark.parametrize("executable", EXECUTABLES)
def test_a_wrapper_has_its_executables_options_and_defaults(executable):
    command = importlib.import_module(EXECUTABLES[executable].partition(":")[0]).main
    options = {flag: option for option in command.params for flag in option.opts}
    wrapper = ElementTree.parse(GALAXY / f"{executable.replace('-', '_')}.xml")
    for parameter in parameters(wrapper.find("inputs")):
        flag = parameter.get("argument")
        option = options[flag]
        if parameter.get("type") in ("integer", "float") and isinstance(option.default, int | float):
            assert float(parameter.get("value", option.default)) == option.default, flag
        if isinstance(option.type, click.Choice):
            choices = {choice.get("value") for choice in parameter.iter("option")} - {"", "check"}
            assert {choice.lower() for choice in choices} <= {
                choice.lower() for choice in option.type.choices
            }
            if isinstance(option.default, str):
                assert parameter.find("option[@selected]").get("value") == option.default, flag


def test_wrappers_and_workflows_are_of_this_version():
    assert MACROS["@TOOL_VERSION@"].text == __version__
    for workflow in GALAXY.glob("workflows/*.gxwf.yml"):
        text = workflow.read_text()
        assert text.count("tool_id: hapweave_") == text.count(f"tool_version: {__version__}+galaxy") > 0


def markdown_of(page, folder):
    page.write(folder / "page.html")
    script = GALAXY / "page_to_markdown.py"
    subprocess.run([sys.executable, script, "page.html", "report.md", "plots"], cwd=folder, check=True)
    return (folder / "report.md").read_text()


def test_a_report_keeps_tables_plots_and_names(tmp_path):
    page = Page("Ann's <b>$lines$</b>")
    page.table(["Sample", "r2"], [["a|b ${galaxy history_link()}", 0.5]])
    page.plot("A line", lambda axes: axes.plot([0, 1]))
    lines = markdown_of(page, tmp_path).splitlines()
    assert lines[0] == r"# Ann's \<b\>\$lines\$\</b\>"
    assert lines[2:5] == ["|Sample|&emsp;|r2|", "|:-|-|-:|", r"|a\|b \$\{galaxy history\_link()\}||0.5000|"]
    (plot,) = (tmp_path / "plots").iterdir()
    assert plot.read_bytes().startswith(b"\x89PNG")
    assert f'history_dataset_as_image(output=report, path="{plot.name}")' in lines


def test_a_long_table_is_cut_so_that_galaxy_shows_what_follows(tmp_path):
    page = Page("Scores")
    page.table(["Sample", "r2"], [[f"sample {number}", 0.9] for number in range(5000)])
    page.text("The end")
    text = markdown_of(page, tmp_path)
    assert len(text) <= 10 * 1024
    assert "100 of 5,000 rows" in text
    assert "The end" in text

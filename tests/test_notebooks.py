from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))


def pictures(notebook):
    """How many pictures each cell shows."""
    outputs = (cell.get("outputs", []) for cell in notebook.cells)
    return [sum("image/png" in output.get("data", {}) for output in each) for each in outputs]


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_is_stored_with_its_outputs_and_draws_them_again(path, tmp_path, monkeypatch):
    notebook = nbformat.read(path, as_version=4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert not any(output.get("name") == "stderr" for cell in cells for output in cell.outputs)
    stored = pictures(notebook)

    monkeypatch.delenv("MPLBACKEND", raising=False)  # the kernel then draws into the notebook
    NotebookClient(notebook, timeout=300).execute(cwd=tmp_path)
    assert pictures(notebook) == stored

"""A function's docstring opens with a verb in the imperative, so that it can be read alone."""

import ast

import pytest

from tests.support import ROOT

# Add a verb when you need one. Ruff's D401 lets "Of", "Whether" and a bare formula pass.
VERBS = """
Add Advance Anneal Append Apply Audit Blame Bound Build Call Capture Carry Certify Change Check
Choose Close Collect Compare Compile Compute Convert Copy Count Create Delete Describe Discard
Divide Download Draw Emit Encode End Evaluate Export Fill Find Fit Free Give Halve Hold Import Keep
Leave Let Load Lock Make Mark Measure Merge Move Multiply Note Open Parse Place Plot Pool Predict
Prefetch Prepare Print Put Raise Read Recompute Record Refuse Remove Replace Report Reserve Reset
Restore Return Run Save Score Send Set Show Sort Split Start Stop Store Summarise Switch Take Test
Trace Train Treat Turn Update Use Verify Walk Warm Warn Watch Wrap Write Yield
"""


def without_a_verb(source):
    """Return the functions whose docstring opens otherwise. A property's may be a noun phrase."""
    functions = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.FunctionDef))
    return [
        function.name
        for function in functions
        if (text := ast.get_docstring(function))
        and not any(ast.unparse(each).endswith("property") for each in function.decorator_list)
        and text.split()[0].rstrip(",") not in VERBS.split()
    ]


def test_every_function_of_the_library_opens_its_docstring_with_a_verb():
    found = [
        f"{file.relative_to(ROOT)}: {name}"
        for file in sorted((ROOT / "gibbscert").rglob("*.py"))
        for name in without_a_verb(file.read_text(encoding="utf-8"))
    ]
    assert found == []


@pytest.mark.parametrize(
    ("decorator", "text", "passes"),
    [
        ("", "Return the share of δ.", True),
        ("", "Of δ, for a network.", False),
        ("", "Returns the share of δ.", False),
        ("@property", "The share of δ.", True),
        ("@staticmethod", "The share of δ.", False),
    ],
)
def test_a_fragment_is_found(decorator, text, passes):
    source = f'{decorator}\ndef share():\n    """{text}"""'
    assert without_a_verb(source) == ([] if passes else ["share"])

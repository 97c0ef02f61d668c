"""What the command line has read as a category, the library keeps as one."""

from pathlib import Path

import bagwood
from bagwood.estimators.base import fitted_of


def test_codes_that_spell_numbers_stay_levels(command_line):
    codes = [*map(str, range(30)), "other"] * 6
    rows = (f"{code},{k % 4},{k % 7}.5\n" for k, code in enumerate(codes))
    Path("t.csv").write_text("shop,till,sales\n" + "".join(rows))
    flags = "t.csv --target sales --category shop --category till"
    for model in ("random-forest", "adaboost"):
        command_line(f"train {flags} --model {model} --trees 5 -o {model}.bagwood")
        assert fitted_of(bagwood.load(f"{model}.bagwood")).schema.kinds == ("category",) * 2
    command_line(f"compare {flags} --model bagging --folds 2 --repeats 1")


def test_match_case_holds_when_predicting(command_line):
    Path("t.csv").write_text("plan,fee\n" + "basic,0.5\nbasic,0.5\nbasic,0.5\nplus,9.5\n" * 20)
    Path("new.csv").write_text("plan\nPlus\n")
    command_line("train t.csv --target fee --trees 5 -o m.bagwood")
    assert "9.5" in command_line("predict m.bagwood new.csv").out
    for more in ("", "--explain 1"):
        assert "9.5" not in command_line(f"predict m.bagwood new.csv --match-case {more}").out

"""The command line must start at once, so predicting imports only what its input needs."""

from support import run_python

from bagwood import RandomForestClassifier


def test_predicting_imports_no_large_package(tmp_path):
    X = {"town": ["Ulm", "Oslo"] * 9, "size": range(18)}
    RandomForestClassifier(3).fit(X, X["town"]).save(path := tmp_path / "m.bagwood")
    printed = run_python(f"""
        import sys
        import polars as pl
        from bagwood.format.model_file import SavedModel

        fitted, record = SavedModel.read({str(path)!r}).fitted, dict(town="Ulm", size=1)
        for X in (record, pl.DataFrame([record] * 2000)):
            print(fitted.scores(fitted.read(X), 1).shape[0])
        large = "sklearn pandas pyarrow narwhals joblib scipy.sparse scipy.special".split()
        print(*sys.modules.keys() & large)
    """)
    assert printed.split() == ["1", "2000"]

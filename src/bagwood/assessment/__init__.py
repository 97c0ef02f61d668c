"""How good a fitted model is, and whether its score can be trusted. Start at `assessing.py`.

`predictor.py` and `reasons.py` also serve `bagwood predict`, so they import no scikit-learn.
"""

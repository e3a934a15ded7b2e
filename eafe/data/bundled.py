"""The small tables that ship with scikit-learn."""

import pandas as pd

from eafe.data.columns import unknown_name

BUNDLED = ("breast_cancer", "wine", "iris", "diabetes", "digits")


def load_bundled(name: str) -> tuple[pd.DataFrame, pd.Series]:
    """The columns and the target of one of the `BUNDLED` tables."""
    if name not in BUNDLED:
        raise unknown_name("bundled table", name, BUNDLED)
    from sklearn import datasets  # slow to import, and needed only here

    return getattr(datasets, f"load_{name}")(return_X_y=True, as_frame=True)

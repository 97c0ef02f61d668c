"""Why a random forest beats bagged trees, and why not by as much as one might hope.

Each split chooses among K random features. With all of them, the forest is plain Bagging. As K
falls the trees grow less alike, which helps, and weaker, which hurts: the best K lies between.
"""

from sklearn.datasets import load_digits

from bagwood import OutOfBag, RandomForestClassifier


def main() -> None:
    X, digit = load_digits(return_X_y=True)
    y = digit % 2  # two classes, so that the theory of independent voters applies

    print(" K  correlation  strength  one tree  forest  if independent")
    for k in (64, 32, 16, 8, 4, 2, 1):
        forest = RandomForestClassifier(200, max_features=k, random_state=0).fit(X, y)
        found = OutOfBag(forest, X, y).diversity()
        print(
            f"{k:2}  {found.correlation:11.3f}  {found.strength:8.3f}  {found.member_error:8.1%}"
            f"  {found.ensemble_error:6.1%}  {found.independent_error:14.0e}"
        )
    print("\nThe last three columns are errors. Real trees are correlated, so the last is an ideal")
    print("and no guarantee.")


if __name__ == "__main__":
    main()

"""`python -m bagwood` runs the command line."""

from bagwood.cli import main

if __name__ == "__main__":
    main()

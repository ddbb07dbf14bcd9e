"""Run the command line as ``python -m localscore``."""

from localscore.cli import main

if __name__ == "__main__":
    main()

"""`python -m fscal.localize`"""

from fscal.cli.localize import main

if __name__ == "__main__":
    main()

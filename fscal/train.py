"""`python -m fscal.train`"""

from fscal.cli.train import main

if __name__ == "__main__":
    main()

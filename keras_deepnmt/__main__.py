"""`python -m keras_deepnmt` is the `deepnmt` command."""

from keras_deepnmt.cli.main import main

if __name__ == "__main__":
    main()

"""The `deepnmt` command. Each of `main.COMMANDS` is a module with a function `run`.

A parameter of `run` that is annotated with a class of options gives the command those flags, and
gets an instance. Any other gets the values that were given, which is how `run` reads the further
classes in the module's `OPTIONS`. The options in its `LEFT_OUT` get no flag.
"""

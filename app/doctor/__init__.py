"""`strongroom doctor`: checks an installation without changing it, and says how to mend it."""

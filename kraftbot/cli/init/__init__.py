"""kraftbot init: a first chain, made of what a project already uses."""

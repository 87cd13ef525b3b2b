"""Running a step's tasks, with a module per kind."""

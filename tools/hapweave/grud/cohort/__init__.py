"""Reading a cohort, matching it to the models, and accepting or refusing it."""

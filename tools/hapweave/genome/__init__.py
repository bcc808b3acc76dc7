"""Sites, calls, regions and matching alleles."""

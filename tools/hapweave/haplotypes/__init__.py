"""Haplotype groups, forward-backward and phasing."""

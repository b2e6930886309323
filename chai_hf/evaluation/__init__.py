"""Buyers, baseline sellers, the arena, its metric and its report."""

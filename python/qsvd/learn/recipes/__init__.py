"""Recipes: named, configurable ways to build a grader."""

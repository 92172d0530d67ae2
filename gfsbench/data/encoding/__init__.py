"""The encoding of raw columns as features: imputation, categories and constant features."""

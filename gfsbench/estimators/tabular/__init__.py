"""Models that read one row of columns per node: boosted trees and kernel ridge regression."""

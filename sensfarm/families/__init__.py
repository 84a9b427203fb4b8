"""Each model family behind one interface, so that an analysis is written once."""

from sensfarm.families.gaussian.family import GaussianFamily
from sensfarm.families.interface import Family
from sensfarm.networks.gaussian import GaussianNetwork


def family_of(network: GaussianNetwork) -> Family:
    return GaussianFamily(network)

# The public names. Editors and type checkers read this file, and `lazy_loader` imports from it.

from . import errors as errors
from . import plot as plot
from .analysis.analyze import analyze as analyze
from .errors import ParameterError as ParameterError
from .errors import PgpuError as PgpuError
from .fitting.alternatives import compare_distributions as compare_distributions
from .fitting.bootstrap import goodness_of_fit as goodness_of_fit
from .fitting.exponent import estimate_exponent as estimate_exponent
from .fitting.power_law import fit_power_law as fit_power_law
from .fitting.scaling import fit_scaling as fit_scaling
from .formats.read import read as read
from .formats.write import write as write
from .geometry.plane import Plane as Plane
from .measures.angles import angles as angles
from .measures.assortativity import assortativity as assortativity
from .measures.base import Column as Column
from .measures.base import Measure as Measure
from .measures.clustering import clustering as clustering
from .measures.components import components as components
from .measures.crossings.count import crossings as crossings
from .measures.crossings.count import proper_crossings as proper_crossings
from .measures.paths.path_length import path_length as path_length
from .measures.search.levels import levels as levels
from .measures.search.searches import search as search
from .measures.strength import strength as strength
from .models.apollonian.model import Apollonian as Apollonian
from .models.base import Model as Model
from .models.checking import check_model as check_model
from .models.families.bag import Bag as Bag
from .models.families.names import parse_model as parse_model
from .models.families.power_list import PowerList as PowerList
from .models.families.small_world import SmallWorld as SmallWorld
from .models.no_growth.model import NoGrowth as NoGrowth
from .models.parameters import parameter as parameter
from .models.planar.model import PlanarGrowth as PlanarGrowth
from .network import Network as Network
from .pipeline.growth import ensemble as ensemble
from .pipeline.growth import grow as grow
from .store.results import Results as Results
from .store.results import load as load
from .sweeps import sweep as sweep

__version__: str

from . import figures as figures
from . import io as io
from . import metrics as metrics
from . import protocol as protocol
from . import recognizability as recognizability
from . import scoring as scoring
from . import sim as sim
from . import theory as theory
from .protocol import Report as Report
from .protocol import evaluate as evaluate
from .protocol import measure as measure
from .scoring import Gallery as Gallery
from .scoring import ScoreGallery as ScoreGallery
from .scoring import local_score as local_score

__version__: str

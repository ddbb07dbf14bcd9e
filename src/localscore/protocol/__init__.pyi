from .evaluation import evaluate as evaluate
from .experiment import Experiment as Experiment
from .measurement import measure as measure
from .outcomes import Curves as Curves
from .outcomes import Setting as Setting
from .report import Report as Report
from .splits import enrol_half as enrol_half
from .validation import check_predictions as check_predictions

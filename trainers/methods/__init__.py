"""The training methods, one file each."""

from trainers.methods.afr import AFR
from trainers.methods.balancing import RWG, RWY, SUBG, SUBY
from trainers.methods.base import Method
from trainers.methods.cvar_dro import CVaRDRO
from trainers.methods.debias import Debias
from trainers.methods.dfr import DFR
from trainers.methods.dpe import DPE
from trainers.methods.eiil import EIIL
from trainers.methods.erm import ERM
from trainers.methods.group_dro import GroupDRO
from trainers.methods.jtt import JTT
from trainers.methods.jtt_denoised import JTTDenoised
from trainers.methods.jttm import JTTm
from trainers.methods.lff import LfF
from trainers.methods.predict_interpolate import PredictInterpolate
from trainers.methods.q_diversity import QDiversity
from trainers.methods.selective import SELF
from trainers.methods.spectral_decoupling import SpectralDecoupling
from trainers.methods.ssa import SSA
from trainers.methods.untouched import Untouched

_ALL: list[type[Method]] = [ERM, JTT, JTTm, JTTDenoised, GroupDRO, QDiversity, CVaRDRO, LfF, EIIL, SSA]
_ALL += [RWY, SUBY, RWG, SUBG, SpectralDecoupling, PredictInterpolate, DFR, AFR, SELF, DPE, Debias, Untouched]

METHODS = {method.name: method for method in _ALL}
# Users' plug-ins had these names first, so a plug-in of such a name takes the method's place.
YIELDING = {method.name for method in (SELF, DPE, Debias, Untouched)}
DEFAULT_BASELINE = JTT.name

"""The settings as one record for compiled code, and the q-hat that they choose."""

import math

import numpy as np

from scanengine.compiled import inlined
from scanengine.jets import qhat
from scanengine.jets.partons.broadening import (
    FIRST,
    NODES,
    SOFT_FIRST,
    SPACING,
    TABLE_COUPLING,
    broadening_table,
)
from scanengine.jets.partons.records import GLUON, JetModel
from scanengine.jets.partons.settings import TransportSettings
from scanengine.jets.qhat import C_A, C_F, LAMBDA

HTL, HTL_RUNNING, ABCD, VIRTUALITY = range(4)
_FORMS = {"htl": HTL, "htl_running": HTL_RUNNING, "abcd": ABCD, "virtuality": VIRTUALITY}
DELTA_TERM, QHAT_TERM, INCOHERENT_TERM = range(3)
_TERMS = {"delta": DELTA_TERM, "qhat": QHAT_TERM, "incoherent": INCOHERENT_TERM}
Z_PRECISION = 0.02, 0.01  # of JETSCAPE's draw of z: in the probability, and in z itself
_NUMBERS = (
    *("Q_s", "alpha_s", "c1", "c2", "c3", "A", "B", "C", "D", "recoil_energy", "lowest_energy"),
    *("step", "t0", "first_virtuality", "coupling_scale"),
    *("lowest_virtuality", "last_virtuality"),
)
_SWITCHES = (
    *("elastic", "radiation", "restart_clock", "share_virtuality"),
    *("jetscape", "stepped", "parametrised"),
)
MODEL = np.dtype(
    [
        *((name, float) for name in (*_NUMBERS, "charm2", "bottom2", "emission_alpha")),
        *((name, float) for name in ("z_tolerance", "z_width")),
        ("broadening", float, (2, NODES)),
        ("form", np.int64),
        ("term", np.int64),
        *((name, np.bool_) for name in (*_SWITCHES, "matter", "lbt", "exponential")),
    ],
    align=True,
)


def build_model(settings: TransportSettings) -> JetModel:
    model = np.zeros(1, MODEL)[0]
    for name in (*_NUMBERS, *_SWITCHES):
        model[name] = getattr(settings, name)
    model["B"], model["D"] = settings.B or 1.0, settings.D or 1.0  # 0 only in an absent term
    model["charm2"], model["bottom2"] = settings.charm_mass**2, settings.bottom_mass**2
    model["form"] = _FORMS[settings.qhat]
    model["matter"], model["lbt"] = "matter" in settings.stages, "lbt" in settings.stages
    model["term"] = INCOHERENT_TERM if settings.jetscape else _TERMS[settings.medium_term]
    model["share_virtuality"] |= settings.jetscape
    model["exponential"] = settings.virtuality_form == "exponential"
    if settings.parametrised:
        model["emission_alpha"] = qhat.one_loop_coupling(1.0)
        model["broadening"] = broadening_table(settings.alpha_s)
    if settings.stepped:
        model["broadening"] = broadening_table(TABLE_COUPLING, SOFT_FIRST)
        model["z_tolerance"], model["z_width"] = Z_PRECISION
    return model


@inlined
def colour(pid: int) -> float:
    return C_A if pid == GLUON else C_F


@inlined
def interacts(model: JetModel, E: float, T: float) -> bool:
    """Tell whether a parton is hard enough to be neither thermal nor near the poles of q-hat."""
    return bool(max(model.lowest_energy, 3 * T) < E and E * T > 2 * LAMBDA**2)


@inlined
def medium_coupling(model: JetModel, E: float, T: float) -> float:
    """Return the coupling of a scattering with `htl` or `htl_running`."""
    if model.form == HTL or 2 * E * T <= 1:  # The second case only spares a logarithm.
        return float(model.alpha_s)
    return float(qhat.running_coupling(2 * E * T, model.alpha_s))


@inlined
def shower_coupling(model: JetModel, t: float) -> float:
    """Return the shower's coupling. JETSCAPE's has more flavours at higher scales."""
    scale = model.coupling_scale * t
    coupling = float(qhat.one_loop_coupling(scale))
    if model.jetscape and scale > 4:
        return coupling * 27 / (25 if scale <= 64 else 23)
    return coupling


@inlined
def leading_order_qhat(model: JetModel, pid: int, place: float) -> float:
    """Interpolate the table of q-hat / T^3, at `place` = ln(E / T) less its first node."""
    place = min(max(place, 0.0) / SPACING, NODES - 1.001)
    row, node = int(pid == GLUON), int(place)
    below, above = model.broadening[row, node], model.broadening[row, node + 1]
    return float(below + (place - node) * (above - below))


@inlined
def base_qhat(model: JetModel, E: float, T: float) -> float:
    """Return a gluon's q-hat / T^3 at low virtuality in the fluid's frame; it may be negative."""
    if model.stepped:
        running = qhat.running_coupling(2 * E * T, model.alpha_s)
        value = qhat.qhat_jetscape(E, T, model.alpha_s, C_A)
        return float(value * medium_coupling(model, E, T) / running)
    if model.form == HTL_RUNNING:
        return float(qhat.qhat_htl_running(E, T, model.alpha_s, C_A))
    if model.form == HTL:
        return float(qhat.qhat_htl(E, T, model.alpha_s, C_A))
    A = model.A if model.form == ABCD else 0.0
    return float(qhat.qhat_abcd(E, T, A, model.B, model.C, model.D, C_A))


@inlined
def virtuality_terms(model: JetModel, t: float, E: float) -> tuple[float, float]:
    """Return H and `hard`, such that q-hat / T^3 at the virtuality t is base_qhat H + hard."""
    if t <= model.Q_s**2:
        return 1.0, 0.0
    Q, factor, hard = math.sqrt(t), 1.0, 0.0
    if model.exponential:
        factor = qhat.exponential_factor(Q, E, model.Q_s, model.c1, model.c2, model.c3)
    elif model.c1 > 0 or model.c2 > 0:
        factor = qhat.virtuality_factor(Q, model.Q_s, model.c1, model.c2)
    if model.form == VIRTUALITY:
        hard = qhat.qhat_virtuality(Q, 1.0, 1.0, model.Q_s, model.A, 0.0, 1.0, C_A)
    return factor, hard


@inlined
def elastic_scale(
    model: JetModel, pid: int, E: float, T: float, H: float, gluon_qhat: float
) -> float:
    """Return the factor on the leading-order elastic rate; `gluon_qhat` is q-hat / T^3."""
    if not model.parametrised:
        return float(H * medium_coupling(model, E, T) / model.alpha_s)
    leading_order = leading_order_qhat(model, pid, math.log(E / T) - FIRST)
    return float(gluon_qhat * colour(pid) / C_A / leading_order)

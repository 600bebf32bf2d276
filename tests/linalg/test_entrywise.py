"""The entrywise functions, against mpmath and the complex adjoint."""

import signal
import sys
import tracemalloc

import mpmath
import numpy as np
import pytest
import quaternion
import quaternionic
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays, mutually_broadcastable_shapes

import qsvd
from qsvd._native import kernels
from quaternion_reference import conjugate_transpose, embed_real, make_gaussian, multiply_matrices

FUNCTIONS = {
    "multiply": lambda a, **options: qsvd.multiply(a, a, **options),
    **{name: getattr(qsvd, name) for name in ("conj", "modulus", "reciprocal", "exp", "log")},
    "normalize": qsvd.normalize,
    "sqrt": qsvd.sqrt,
    "power": lambda a, **options: qsvd.power(a, 0.75, **options),
    "integer power": lambda a, **options: qsvd.power(a, 3, **options),
}
each_function = pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
deterministic_settings = settings(max_examples=60, deadline=None, derandomize=True, database=None)


def evaluate_with_mpmath(name, q, *arguments):
    """Evaluate the function ``name`` with mpmath, in the complex plane of 1 and the axis of q."""
    w, *v = map(mpmath.mpf, q.tolist())
    r = mpmath.norm(v)
    functions = {"modulus": abs, "reciprocal": lambda z: 1 / z, "normalize": mpmath.sign}
    z = (functions.get(name) or getattr(mpmath, name))(mpmath.mpc(w, r), *arguments)
    axis = [component / r for component in v] if r else [1, 0, 0]
    return [z] if name == "modulus" else [z.real, *(z.imag * component for component in axis)]


def assert_matches_mpmath(name, a, *arguments, componentwise=False, ulps=4):
    """Assert an error of at most ``ulps`` epsilon, relative to the modulus or to each component."""
    info = np.finfo(a.dtype)
    result = getattr(qsvd, name)(a, *arguments)
    assert result.dtype == a.dtype
    ulp_limits = np.broadcast_to(ulps, len(a)).tolist()
    with mpmath.workprec(200):
        for q, actual, max_ulps in zip(a, result.reshape(len(a), -1), ulp_limits, strict=True):
            expected = evaluate_with_mpmath(name, q, *arguments)
            for component, expected_component in zip(actual.tolist(), expected, strict=True):
                magnitude = max(
                    abs(expected_component) if componentwise else mpmath.norm(expected),
                    float(info.tiny),
                )
                assert abs(component - expected_component) <= magnitude * max_ulps * float(
                    info.eps
                ), (q, actual, expected)


def multiply_entries(a, b):
    return multiply_matrices(a[..., None, None, :], b[..., None, None, :])[..., 0, 0, :]


def get_extreme_scale(dtype):
    return 1e200 if dtype == np.float64 else 1e30


def assert_identical(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


@deterministic_settings
@given(shapes=mutually_broadcastable_shapes(num_shapes=2, max_dims=4, min_side=0, max_side=9))
def test_multiply_broadcasts(shapes):
    a, b = (make_gaussian(*shape, seed=seed) for seed, shape in enumerate(shapes.input_shapes))
    np.testing.assert_allclose(qsvd.multiply(a, b), multiply_entries(a, b), atol=1e-14, strict=True)


def test_broadcast_operand_is_not_copied():
    column, row = make_gaussian(300, 1), make_gaussian(300)
    tracemalloc.start()
    result = qsvd.multiply(column, row)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.1 * result.nbytes
    np.testing.assert_allclose(result, multiply_entries(column, row), atol=1e-14)


def test_multiply_raises_only_if_the_result_overflows(dtype):
    upper_limit = np.finfo(dtype).max
    a = np.array([0.6, 0.6, 0.6, 0.6], dtype) * upper_limit
    b = np.array([1.8, 0.3, 0.3, 0.3], dtype)
    with pytest.raises(ValueError, match="overflows"):
        qsvd.multiply(a, b)
    a, b = np.array([0.9, 0.4, 0, 0], dtype) * upper_limit, np.array([1.2, 0.4, 0, 0], dtype)
    np.testing.assert_allclose(qsvd.multiply(a, b) / upper_limit, [0.92, 0.84, 0, 0], rtol=1e-6)


def test_mixed_precisions_are_promoted():
    a, b = make_gaussian(9).astype(np.float32), make_gaussian(9, seed=1)
    assert_identical(qsvd.multiply(a, b), qsvd.multiply(a.astype(float), b))
    assert qsvd.multiply(a, a.astype(np.float16)).dtype == np.float32


def test_incompatible_shapes_are_rejected():
    with pytest.raises(ValueError, match=r"\(3, 4\) and \(5, 4\)"):
        qsvd.multiply(make_gaussian(3), make_gaussian(5))


def test_conj_and_conj_transpose(dtype):
    a = make_gaussian(2, 37, 300).astype(dtype)
    assert_identical(qsvd.conj(a), a * np.array([1, -1, -1, -1], dtype))
    a[1, 5, 7] = np.inf, 1, np.nan, 2  # conj_transpose does not reject non-finite entries.
    assert_identical(qsvd.conj_transpose(a), conjugate_transpose(a).astype(dtype))
    assert qsvd.conj_transpose(a).flags.c_contiguous


@pytest.mark.parametrize("name", ["modulus", "reciprocal", "log", "sqrt", "normalize"])
def test_accuracy_at_every_exponent(name, dtype):
    info = np.finfo(dtype)
    smallest = info.minexp + (4 if name == "reciprocal" else 3 - info.nmant)
    exponents = np.linspace(smallest, info.maxexp - 3, 300).astype(int)
    a = np.ldexp(make_gaussian(300), exponents[:, None]).astype(dtype)
    assert_matches_mpmath(name, a, componentwise=name != "log")
    assert_matches_mpmath(name, make_gaussian(200).astype(dtype))


@pytest.mark.parametrize("name", ["modulus", "reciprocal", "log", "exp", "sqrt", "normalize"])
@deterministic_settings
@given(data=st.data())
def test_accuracy_for_arbitrary_finite_entries(name, data):
    width = data.draw(st.sampled_from([32, 64]))
    bound = 32 if name == "exp" else 2.0 ** (126 if width == 32 else 1022)
    a = data.draw(arrays(f"float{width}", (3, 4), elements=st.floats(-bound, bound, width=width)))
    a[np.abs(a).max(axis=1) < 2 * np.finfo(a.dtype).tiny] = 1
    assert_matches_mpmath(name, a, ulps=4 + np.abs(a[:, 1:]).sum(axis=1) if name == "exp" else 4)


def test_log_is_componentwise_accurate_near_one(dtype):
    steps = np.geomspace(1 / get_extreme_scale(dtype), 0.1, 60)[:, None]
    assert_matches_mpmath(
        "log", ([1, 0, 0, 0] + steps * np.abs(make_gaussian(60))).astype(dtype), componentwise=True
    )
    assert_matches_mpmath("log", ([1, 0, 0, 0] + steps[-10:] * make_gaussian(10)).astype(dtype))
    assert_matches_mpmath(
        "log",
        embed_real(1 + np.arange(-9, 9) * np.finfo(dtype).eps).astype(dtype),
        componentwise=True,
    )
    rotors = make_gaussian(100)
    assert_matches_mpmath(
        "log", (rotors / np.linalg.norm(rotors, axis=1, keepdims=True)).astype(dtype)
    )


@pytest.mark.parametrize("sign", [1, -1])
def test_log_and_sqrt_on_and_near_the_real_axis(sign, dtype):
    large_scale, smallest = get_extreme_scale(dtype), float(np.finfo(dtype).smallest_subnormal)
    a = [
        [sign * w, 0, -3 * v, 4 * v]
        for w in (1 / large_scale, 0.3, 7, large_scale)
        for v in (0, smallest, 1 / large_scale, large_scale**-0.6, 1e-9)
    ]
    assert_matches_mpmath("log", np.array(a, dtype), componentwise=True)
    assert_matches_mpmath("sqrt", np.array(a, dtype), componentwise=True)
    assert_matches_mpmath("power", np.array(a, dtype), 0.75, ulps=6)
    assert qsvd.log(np.array([-1, -0.0, 0, 0], dtype)).tolist() == [0, dtype(np.pi), 0, 0]


def test_zero_round_trips_through_log_and_exp(dtype):
    a = make_gaussian(40).astype(dtype)
    a[::3] = 0
    logarithms = qsvd.log(a)
    assert (logarithms[::3] == [-np.inf, 0, 0, 0]).all()
    np.testing.assert_allclose(qsvd.exp(logarithms), a, atol=20 * np.finfo(dtype).eps)
    assert not qsvd.exp(logarithms)[::3].any()
    assert not qsvd.modulus(a)[::3].any()


def test_exp_of_every_angle(dtype):
    info = np.finfo(dtype)
    a = make_gaussian(200).astype(dtype)
    assert_matches_mpmath("exp", a, ulps=4 + np.abs(a[:, 1:]).sum(axis=1))
    # With one nonzero imaginary component, the angle |v| is exact at any magnitude.
    angles = [
        *np.geomspace(float(info.smallest_subnormal), float(info.max) / 2, 150),
        *np.geomspace(0.1, 1e7, 150),
        *(np.pi / 2 * np.arange(9)),
    ]
    assert_matches_mpmath(
        "exp", np.array([[0.5, 0, -angle, 0] for angle in angles], dtype), componentwise=True
    )
    overflowing_angle = np.array([0, 1, 1, 1], dtype) * info.max
    assert qsvd.modulus(qsvd.exp(overflowing_angle)) == pytest.approx(1)


def test_exp_of_every_real_part(dtype):
    info = np.finfo(dtype)
    upper_limit = np.log(float(info.max))
    reals = [*np.linspace(-1.2 * upper_limit, upper_limit - 0.01, 200), -info.max]
    assert_matches_mpmath("exp", np.array([[w, 0, 0, 1] for w in reals], dtype), componentwise=True)
    assert_matches_mpmath(
        "exp",
        np.array([[upper_limit - 1, info.smallest_subnormal, 0, 0]], dtype),
        componentwise=True,
    )
    # The modulus overflows, but each component is half of the modulus, and is finite.
    assert_matches_mpmath("exp", np.array([[upper_limit + 0.6, *[np.pi / 27**0.5] * 3]], dtype))


@each_function
@pytest.mark.parametrize(
    "layout",
    [
        np.asfortranarray,
        lambda a: np.flip(np.flip(a).copy()),
        lambda a: a[:, ::-1].copy()[:, ::-1],
        lambda a: a.repeat(2, -2)[..., ::2, :],
        lambda a: a.repeat(3, -1)[..., ::3],
        lambda a: np.pad(a, [(0, 1), (0, 1), (0, 1), (0, 0)])[:-1, :-1, :-1],
        lambda a: a.transpose(2, 0, 1, 3).copy().transpose(1, 2, 0, 3),
        lambda a: a.astype(a.dtype.newbyteorder()),
        lambda a: np.frombuffer(b"\0" + a.tobytes(), a.dtype, offset=1).reshape(a.shape),
    ],
)
def test_result_is_independent_of_memory_layout(function, layout, dtype):
    a = make_gaussian(2, 3, 301).astype(dtype)
    a[1, :, ::7] /= get_extreme_scale(dtype)
    rearranged = layout(a)
    rearranged.flags.writeable = False
    assert_identical(function(rearranged), function(a))
    np.testing.assert_array_equal(rearranged, a)


@each_function
def test_result_is_independent_of_index_and_other_entries(function, dtype):
    a = make_gaussian(40).astype(dtype)
    a[3::5] /= get_extreme_scale(dtype)
    a[4::9, 1:] *= 1e7
    a[5::6, 1:] = 0
    expected = function(a)
    for start in range(41):
        assert_identical(function(a[start:].copy()), expected[start:])
    assert_identical(np.array([function(q) for q in a]), expected)
    assert_identical(function(np.broadcast_to(a[:, None], (40, 19, 4)))[:, 11], expected)


@pytest.mark.threaded
@each_function
def test_result_is_deterministic_across_thread_counts(function):
    a = np.tile(make_gaussian(1001), (230, 1, 1))[:, 1:]
    assert np.array_equal(function(a, threads=3), function(a, threads=1))
    a[[100, 229], 5] = np.nan
    with pytest.raises(ValueError, match=r"index \(100, 5\)"):
        function(a, threads=3)
    with pytest.raises(ValueError, match="threads is 0"):
        function(a[0], threads=0)


@each_function
@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2), (5, 7)])
def test_result_has_the_input_array_type(function, shape):
    integers = np.random.default_rng(0).integers(1, 5, (*shape, 4), dtype=np.uint8)
    a = integers.astype(float)
    expected = function(a)
    has_real_result = function is qsvd.modulus
    assert expected.shape == (shape if has_real_result else a.shape)
    assert_identical(function(integers), expected)
    assert_identical(function(np.ma.MaskedArray(a, False)), expected)
    assert function(a.astype(np.float16)).dtype == np.float32
    for other in (quaternionic.array(a), a.view(np.quaternion)[..., 0][()]):
        result = function(other)
        assert type(result) is type(expected if has_real_result else other)
        assert np.shape(result) == (shape if has_real_result else np.shape(other))
        assert np.asarray(result).tobytes() == expected.tobytes()


def test_quaternion_array_type_of_one_operand_sets_the_result_type():
    a, q = make_gaussian(5, 3), np.quaternion(1, 2, 3, 4)
    transposed = quaternion.as_quat_array(a).T
    for left in (q, q.components, [1, 2, 3, 4], q.components.astype(np.float32)):
        result = quaternion.as_float_array(qsvd.multiply(left, transposed))
        np.testing.assert_allclose(result, multiply_entries(q.components, a).swapaxes(0, 1))
    assert qsvd.multiply(q, a).dtype == np.quaternion
    assert type(qsvd.multiply(a, quaternionic.array(a))) is quaternionic.array
    assert qsvd.multiply(q, [0, 1, 0, 0]) == q * quaternion.x


@each_function
def test_invalid_input_is_rejected(function, dtype):
    for component, value in np.ndindex(4, 3):
        if function is not qsvd.exp or (component, value) != (0, 2):
            a = make_gaussian(3, 11).astype(dtype)
            a[1, 9, component] = (np.nan, np.inf, -np.inf)[value]
            with pytest.raises(ValueError, match=r"\(1, 9\) of a .*NaN"):
                function(a)
    with pytest.raises(ValueError, match=r"entry of a .*NaN"):
        function(np.array([0, 0, np.nan, 0], dtype))
    with pytest.raises(ValueError, match="from_rgb"):
        function(np.zeros((5, 3), dtype))
    with pytest.raises(TypeError, match="from_complex_adjoint"):
        function(np.zeros((5, 4), complex))
    with pytest.raises(ValueError, match="masked entries"):
        function(np.ma.masked_less(make_gaussian(9), -1))
    with pytest.raises(MemoryError):
        function(np.broadcast_to(dtype(1), (10**7, 10**7, 4)))


def test_error_reports_the_index_before_broadcasting():
    b = make_gaussian(5, 1)
    b[3, 0, 2] = np.inf
    with pytest.raises(ValueError, match=r"index \(3, 0\) of b"):
        qsvd.multiply(np.zeros((2, 5, 6, 4)), b)


@pytest.mark.parametrize("name", ["multiply", "modulus", "reciprocal", "exp", "integer power"])
def test_overflow_error_reports_the_index(name, dtype):
    info = np.finfo(dtype)
    a = make_gaussian(30).astype(dtype)
    a[17] = info.smallest_subnormal if name == "reciprocal" else info.max
    with pytest.raises(ValueError, match=r"overflow.*index 17"):
        FUNCTIONS[name](a)


@pytest.mark.parametrize(
    "function",
    [
        qsvd.reciprocal,
        qsvd.normalize,
        lambda a: qsvd.power(a, -2),
        lambda a: qsvd.power(a, [[1], [-0.5]]),
    ],
)
def test_zero_is_rejected_where_the_result_is_undefined(function):
    with pytest.raises(ValueError, match=r"index 1 of a .*zero"):
        function([[1, 0, 0, 0], [0, 0, 0, 0]])


def test_roots_and_powers_of_zero(dtype):
    zero = np.array([-0.0, 0, 0, 0], dtype)
    assert not qsvd.sqrt(zero).any()
    assert_identical(qsvd.power(zero, dtype([0, 0.5, 2, 1e9])), qsvd.from_real(dtype([1, 0, 0, 0])))


def test_exact_roots_and_directions(dtype):
    reals = np.arange(1, 200, dtype=dtype)
    assert_identical(qsvd.sqrt(qsvd.from_real(reals**2)), qsvd.from_real(reals))
    assert_identical(qsvd.sqrt(qsvd.from_real(-(reals**2))), qsvd.from_real(reals)[:, [1, 0, 2, 3]])
    assert (qsvd.normalize(qsvd.from_real(-reals)) == [-1, 0, 0, 0]).all()


@pytest.mark.parametrize(
    "exponent", [1 / 3, -0.5, 1e-3, 2.5, -7.3, 1, -1, 2, -5, 30, 200.5, -999.5, 1001]
)
def test_power_is_accurate_at_every_scale(exponent, dtype):
    """The error grows with the exponent, as the condition number does, but not with log |q|."""
    info, exponent = np.finfo(dtype), float(dtype(exponent))
    scales = np.exp2(np.linspace(info.minexp + 2, info.maxexp - 2, 80) / max(abs(exponent), 1))
    directions = make_gaussian(80)
    directions[::7, 1:] = 0
    a = directions / np.linalg.norm(directions, axis=1, keepdims=True) * scales[:, None]
    assert_matches_mpmath("power", a.astype(dtype), exponent, ulps=4 + 3 * abs(exponent))


def test_integer_powers_are_exact(dtype):
    a = np.random.default_rng(0).integers(-3, 4, (50, 4))
    expected = embed_real(np.ones(50))
    for exponent in range(9):
        assert_identical(qsvd.power(a.astype(dtype), exponent), expected.astype(dtype))
        expected = multiply_entries(expected, a).round()
    units = np.array([[-1, 0, 0, 0], [0, 0, 1, 0], [0.5, 0.5, 0.5, -0.5]], dtype)
    assert_identical(qsvd.power(units, 12 * 10**5 + 1), units)
    assert_identical(qsvd.power(units, -(12 * 10**5 + 1)), qsvd.conj(units))


@pytest.mark.parametrize("exponent", [1e4 + 0.5, 1e15 + 0.5, 1e300])
def test_power_with_a_huge_exponent(exponent):
    assert not qsvd.power([0.3, 0, -0.4, 0], exponent).any()
    assert not qsvd.power([1e300, 0, 0, 0], -exponent).any()
    assert qsvd.power([1, 0, 0, 0], exponent).tolist() == [1, 0, 0, 0]
    with pytest.raises(ValueError, match="overflows"):
        qsvd.power([0, 3, 0, 0], exponent)


def test_array_of_exponents_broadcasts_and_matches_scalars(dtype):
    a, exponents = make_gaussian(13, 1).astype(dtype), dtype([2, 0.3, -3, 0, 7, -1.5, 1])
    a[::4] *= 1e-3
    expected = np.concatenate([qsvd.power(a, exponent) for exponent in exponents.tolist()], axis=1)
    assert_identical(qsvd.power(a, exponents), expected)
    assert qsvd.power(a, np.empty(0, dtype)).shape == (13, 0, 4)
    assert qsvd.power(quaternion.as_quat_array(a), exponents).shape == (13, 7)


@pytest.mark.parametrize("exponent", [2, 0.5, True, np.float32(2), np.float64(2), np.int8(2), [2]])
def test_power_promotes_like_numpy(exponent, dtype):
    a = make_gaussian(3).astype(dtype)
    assert qsvd.power(a, exponent).dtype == np.power(np.abs(a), exponent).dtype


def test_invalid_exponents_are_rejected():
    a = make_gaussian(3)
    for exponent in (np.quaternion(1, 2, 3, 4), quaternionic.array(a), 1j, "2", None):
        with pytest.raises(TypeError, match=r"exponent .*real"):
            qsvd.power(a, exponent)
    with pytest.raises(ValueError, match=r"exponent has shape \(3, 4\)"):
        qsvd.power(a, a)
    for exponent in (np.nan, np.inf, [1, -np.inf, 2]):
        with pytest.raises(ValueError, match="of exponent contains NaN"):
            qsvd.power(0 * a, exponent)
    with pytest.raises(ValueError, match="of a contains NaN"):
        qsvd.power([1, np.nan, 0, 0], 0)


@pytest.mark.whole_process
@pytest.mark.skipif(sys.platform != "linux", reason="needs a timer's signal")
def test_keyboard_interrupt_stops_the_kernel():
    subnormal_squares, returned = np.broadcast_to([1e-200, 0, 1e-200, 0], (5 * 10**7, 4)), []

    def check_resources(*_):
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.02)
        return 1

    previous_handler = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    # extend(map(...)) runs no bytecode, so `returned` is empty only if the kernel itself was
    # interrupted.
    with pytest.raises(KeyboardInterrupt):
        returned.extend(map(kernels.modulus, [check_resources], [1], [subnormal_squares]))
    signal.signal(signal.SIGVTALRM, previous_handler)
    assert returned == []


@pytest.mark.parametrize("arguments", [(3,), (0,), (2, 5), (4, 3, -1), (3, None, 1)])
def test_eye_matches_numpy(arguments, dtype):
    expected = embed_real(np.eye(*arguments))
    assert_identical(qsvd.eye(*arguments), expected)
    assert_identical(qsvd.eye(*arguments, dtype=dtype), expected.astype(dtype))
    assert_identical(
        qsvd.eye(*arguments, dtype=np.quaternion), expected.view(np.quaternion)[..., 0]
    )


def test_from_real(dtype):
    x = make_gaussian(3, 2).astype(dtype).T
    assert_identical(qsvd.from_real(x), embed_real(x).astype(dtype))
    assert_identical(qsvd.from_real(np.uint8(200)), embed_real(200))
    for invalid in ([1j], np.ones(2, np.quaternion)):
        with pytest.raises(TypeError, match=r"dtype.*real"):
            qsvd.from_real(invalid)
    with pytest.raises(ValueError, match="masked entries"):
        qsvd.from_real(np.ma.masked_less(x, 0))


@pytest.mark.parametrize(("dtype", "bit_count"), [(np.float32, 24), (np.float64, 53)])
def test_integer_exponents_are_never_rounded(dtype, bit_count):
    minus_one = np.array([-1, 0, 0, 0], dtype)
    assert qsvd.power(minus_one, 2**bit_count - 1)[0] == -1
    with pytest.raises(ValueError, match=f"beyond 2..{bit_count}"):
        qsvd.power(minus_one, 2**bit_count + 1)

// The algorithms that run on the device, with the standard's parameters after the policy.
#pragma once

#include "gangway_loops.h"
#include <numeric>

namespace __gw {
struct __identity {
    template <class _Type> _Type operator()(_Type __value) const { return __value; }
};

// ---- Element by element

template <class _It, class _Size, class _Function, class = __if_random<_It>>
_It for_each_n(_It __first, _Size __size, _Function __function) {
    const __index __count = std::max<__index>(__size, 0);
    __gw::__loop(__count, [__first, __function = std::move(__function)](__index __i) mutable {
        __function(__gw::__at(__first, __i));
    });
    return __gw::__advanced(__first, __count);
}

template <class _It, class _Function, class = __if_random<_It>>
void for_each(_It __first, _It __last, _Function __function) {
    __gw::for_each_n(__first, __gw::__length(__first, __last), std::move(__function));
}

template <class _In, class _Out, class _Op, class = __if_random<_In, _Out>>
_Out transform(_In __first, _In __last, _Out __result, _Op __op) {
    __gw::__loop(__gw::__length(__first, __last), [__first, __result, __op = std::move(__op)](__index __i) mutable {
        __gw::__at(__result, __i) = __op(__gw::__at(__first, __i));
    });
    return __gw::__advanced(__result, __gw::__length(__first, __last));
}

template <class _In, class _Other, class _Out, class _Op, class = __if_random<_In, _Other, _Out>>
_Out transform(_In __first, _In __last, _Other __second, _Out __result, _Op __op) {
    __gw::__loop(__gw::__length(__first, __last), [=, __op = std::move(__op)](__index __i) mutable {
        __gw::__at(__result, __i) = __op(__gw::__at(__first, __i), __gw::__at(__second, __i));
    });
    return __gw::__advanced(__result, __gw::__length(__first, __last));
}

// A container that a kernel assigned would own device memory. A packed bit shares its word with its neighbours.
template <class _It>
using __if_assignable = std::enable_if_t<__is_plain<__value<_It>> && !std::is_same_v<decltype(*std::declval<_It>()), std::_Bit_reference>,
                                         __if_random<_It>>;

template <class _In, class _Out, class = __if_random<_In>, class = __if_assignable<_Out>>
_Out copy(_In __first, _In __last, _Out __result) {
    return __gw::transform(__first, __last, __result, __identity());
}

template <class _In, class _Size, class _Out, class = __if_random<_In>, class = __if_assignable<_Out>>
_Out copy_n(_In __first, _Size __size, _Out __result) {
    return __gw::copy(__first, __gw::__advanced(__first, std::max<__index>(__size, 0)), __result);
}

template <class _It, class _Size, class _Type, class = __if_assignable<_It>>
_It fill_n(_It __first, _Size __size, _Type __value) {
    return __gw::for_each_n(__first, __size, [__value](auto &&__element) { __element = __value; });
}

template <class _It, class _Type, class = __if_assignable<_It>> void fill(_It __first, _It __last, _Type __value) {
    __gw::fill_n(__first, __gw::__length(__first, __last), __value);
}

template <class _It, class _Size, class _Type, class = __if_assignable<_It>>
_It uninitialized_fill_n(_It __first, _Size __size, _Type __value) {
    return __gw::for_each_n(__first, __size, [__value](auto &__element) { __gw::__put<__gw::__value<_It>>(&__element, __value); });
}

template <class _It, class _Type, class = __if_assignable<_It>>
void uninitialized_fill(_It __first, _It __last, _Type __value) {
    __gw::uninitialized_fill_n(__first, __gw::__length(__first, __last), __value);
}

template <class _It, class _Test, class _Type, class = __if_assignable<_It>>
void replace_if(_It __first, _It __last, _Test __test, _Type __value) {
    __gw::for_each(__first, __last, [=](auto &&__element) mutable {
        if (__test(__element)) __element = __value;
    });
}

template <class _It, class _Type, class = __if_assignable<_It>>
void replace(_It __first, _It __last, _Type __old, _Type __new) {
    __gw::replace_if(__first, __last, [__old](const auto &__element) { return __element == __old; }, __new);
}

template <class _It, class _Other, class = __if_assignable<_It>, class = __if_assignable<_Other>>
_Other swap_ranges(_It __first, _It __last, _Other __second) {
    __gw::__loop(__gw::__length(__first, __last), [=](__index __i) {
        std::iter_swap(__gw::__advanced(__first, __i), __gw::__advanced(__second, __i));
    });
    return __gw::__advanced(__second, __gw::__length(__first, __last));
}

template <class _It, class = __if_assignable<_It>> void reverse(_It __first, _It __last) {
    const __index __count = __gw::__length(__first, __last);
    __gw::__loop(__count / 2, [=](__index __i) {
        std::iter_swap(__gw::__advanced(__first, __i), __gw::__advanced(__first, __count - 1 - __i));
    });
}

// ---- Reductions

template <class _Type, class _Op>
inline constexpr bool __is_sum = std::is_arithmetic_v<_Type> && !std::is_same_v<_Type, bool> &&
                                 (std::is_same_v<_Op, std::plus<>> || std::is_same_v<_Op, std::plus<_Type>>);

template <class _Type, class _Term>
using __if_total = std::enable_if_t<__is_plain<_Type> && std::is_convertible_v<_Term, _Type>>;

template <class _In, class _Type, class _Op, class _Map, class = __if_random<_In>,
          class = __if_total<_Type, std::invoke_result_t<_Map &, decltype(*std::declval<_In>())>>>
_Type transform_reduce(_In __first, _In __last, _Type __init, _Op __op, _Map __map) {
    const __index __count = __gw::__length(__first, __last);
    auto __term = [__first, __map = std::move(__map)](__index __i) mutable -> _Type { return __map(__gw::__at(__first, __i)); };
    if constexpr (__is_sum<_Type, _Op>) {
        return __gw::__sum(__count, __init, std::move(__term));
    } else {
        const __present __input(__first, __count);
        return __count > 0 ? _Type(__op(__init, __gw::__fold<_Type>(__count, __op, std::move(__term)))) : __init;
    }
}

template <class _In, class _Other, class _Type, class _Op = std::plus<>, class _Map = std::multiplies<>,
          class = __if_random<_In, _Other>,
          class = __if_total<_Type, std::invoke_result_t<_Map &, decltype(*std::declval<_In>()), decltype(*std::declval<_Other>())>>>
_Type transform_reduce(_In __first, _In __last, _Other __second, _Type __init, _Op __op = {}, _Map __map = {}) {
    const __index __count = __gw::__length(__first, __last);
    auto __term = [__first, __second, __map = std::move(__map)](__index __i) mutable -> _Type {
        return __map(__gw::__at(__first, __i), __gw::__at(__second, __i));
    };
    if constexpr (__is_sum<_Type, _Op>) {
        return __gw::__sum(__count, __init, std::move(__term));
    } else {
        const __present __input(__first, __count), __other(__second, __count);
        return __count > 0 ? _Type(__op(__init, __gw::__fold<_Type>(__count, __op, std::move(__term)))) : __init;
    }
}

template <class _In, class _Type = __value<_In>, class _Op = std::plus<>, class = __if_random<_In>,
          class = __if_total<_Type, __value<_In>>>
_Type reduce(_In __first, _In __last, _Type __init = {}, _Op __op = {}) {
    return __gw::transform_reduce(__first, __last, __init, std::move(__op), __identity());
}

template <class _In, class _Test, class = __if_random<_In>>
__index count_if(_In __first, _In __last, _Test __test) {
    return __gw::__sum(__gw::__length(__first, __last), __index(0), [=](__index __i) mutable {
        return __test(__gw::__at(__first, __i)) ? 1 : 0;
    });
}

template <class _In, class _Type, class = __if_random<_In>, class = __if_plain<_Type>>
__index count(_In __first, _In __last, _Type __value) {
    return __gw::count_if(__first, __last, [__value](const auto &__element) { return __element == __value; });
}

template <class _In, class _Test, class = __if_random<_In>> _In find_if(_In __first, _In __last, _Test __test) {
    const auto __passes = [=](__index __i) mutable { return bool(__test(__gw::__at(__first, __i))); };
    return __gw::__advanced(__first, __gw::__first_passing(__gw::__length(__first, __last), __passes));
}

template <class _In, class _Test, class = __if_random<_In>> _In find_if_not(_In __first, _In __last, _Test __test) {
    return __gw::find_if(__first, __last, [__test](auto &&__element) mutable { return !__test(__element); });
}

template <class _In, class _Type, class = __if_random<_In>, class = __if_plain<_Type>>
_In find(_In __first, _In __last, _Type __value) {
    return __gw::find_if(__first, __last, [__value](const auto &__element) { return __element == __value; });
}

template <class _In, class _Test, class = __if_random<_In>> bool all_of(_In __first, _In __last, _Test __test) {
    return __gw::find_if_not(__first, __last, std::move(__test)) == __last;
}

template <class _In, class _Test, class = __if_random<_In>> bool none_of(_In __first, _In __last, _Test __test) {
    return __gw::find_if(__first, __last, std::move(__test)) == __last;
}

template <class _In, class _Test, class = __if_random<_In>> bool any_of(_In __first, _In __last, _Test __test) {
    return !__gw::none_of(__first, __last, std::move(__test));
}

template <class _In, class _Other, class _Same = std::equal_to<>, class = __if_random<_In, _Other>,
          class = std::enable_if_t<!std::is_same_v<_Other, _Same>>>
bool equal(_In __first, _In __last, _Other __second, _Same __same = {}) {
    const __index __count = __gw::__length(__first, __last);
    return __count == __gw::__first_passing(__count, [=](__index __i) mutable {
               return !__same(__gw::__at(__first, __i), __gw::__at(__second, __i));
           });
}

template <class _In, class _Other, class _Same = std::equal_to<>, class = __if_random<_In, _Other>>
bool equal(_In __first, _In __last, _Other __second, _Other __end, _Same __same = {}) {
    return __gw::__length(__first, __last) == __gw::__length(__second, __end) && __gw::equal(__first, __last, __second, __same);
}

template <class _In, class _Less = std::less<>, class = __if_random<_In>>
bool is_sorted(_In __first, _In __last, _Less __less = {}) {
    const __index __pairs = __gw::__length(__first, __last) - 1;
    return __pairs == __gw::__first_passing(__pairs, [=](__index __i) mutable {
               return bool(__less(__gw::__at(__first, __i + 1), __gw::__at(__first, __i)));
           });
}

// The first of the elements that none is less than, or the last.
template <class _In, class _Less> _In __least(_In __first, _In __last, _Less __less, bool __wants_last) {
    const __index __count = __gw::__length(__first, __last);
    const __present __input(__first, __count);
    const auto __better = [=](__index __one, __index __other) mutable {
        const bool __swaps = (__one > __other) != __wants_last;
        const __index __held = __swaps ? __other : __one, __rival = __swaps ? __one : __other;
        return __less(__gw::__at(__first, __rival), __gw::__at(__first, __held)) ? __rival : __held;
    };
    return __count > 0 ? __gw::__advanced(__first, __gw::__fold<__index>(__count, __better, __identity())) : __last;
}

template <class _Less> auto __reversed(_Less __less) {
    return [__less](auto &&__one, auto &&__other) mutable { return __less(__other, __one); };
}

template <class _In, class _Less = std::less<>, class = __if_random<_In>>
_In min_element(_In __first, _In __last, _Less __less = {}) {
    return __gw::__least(__first, __last, __less, false);
}

template <class _In, class _Less = std::less<>, class = __if_random<_In>>
_In max_element(_In __first, _In __last, _Less __less = {}) {
    return __gw::__least(__first, __last, __gw::__reversed(__less), false);
}

template <class _In, class _Less = std::less<>, class = __if_random<_In>>
std::pair<_In, _In> minmax_element(_In __first, _In __last, _Less __less = {}) {
    return {__gw::min_element(__first, __last, __less), __gw::__least(__first, __last, __gw::__reversed(__less), true)};
}

// ---- Scans, and what is built on them

template <class _Type, class _In, class _Out, class _Op, class _Term>
_Out __inclusive(_In __first, _In __last, _Out __result, _Op __op, _Term __term) {
    const __index __count = __gw::__length(__first, __last);
    if (__count <= 0) return __result;
    const __present __output(__result, __count, true), __input(__first, __count);
    __prefixes<_Type>(__count, __op, __term).__finish(__op, __term, [__result](__index __i, const _Type &__total) {
        __gw::__at(__result, __i) = __total;
    });
    return __gw::__advanced(__result, __count);
}

// The terms of a scan, with the initial value folded into the first.
template <class _In, class _Type, class _Op, class _Map> auto __terms_after(_Type __init, _In __first, _Op __op, _Map __map) {
    return [=](__index __i) mutable -> _Type {
        const _Type __term = __map(__gw::__at(__first, __i));
        return __i == 0 ? _Type(__op(__init, __term)) : __term;
    };
}

template <class _In, class _Out, class _Op, class _Map, class = __if_random<_In>, class = __if_assignable<_Out>,
          class _Type = std::decay_t<std::invoke_result_t<_Map &, decltype(*std::declval<_In>())>>, class = __if_plain<_Type>>
_Out transform_inclusive_scan(_In __first, _In __last, _Out __result, _Op __op, _Map __map) {
    const auto __term = [=](__index __i) mutable -> _Type { return __map(__gw::__at(__first, __i)); };
    return __gw::__inclusive<_Type>(__first, __last, __result, __op, __term);
}

template <class _In, class _Out, class _Op, class _Map, class _Type, class = __if_random<_In>,
          class = __if_assignable<_Out>, class = __if_plain<_Type>>
_Out transform_inclusive_scan(_In __first, _In __last, _Out __result, _Op __op, _Map __map, _Type __init) {
    return __gw::__inclusive<_Type>(__first, __last, __result, __op, __gw::__terms_after(__init, __first, __op, __map));
}

template <class _In, class _Out, class _Op = std::plus<>, class... _Init, class = __if_random<_In>,
          class = __if_assignable<_Out>, class = std::void_t<__if_plain<__value<_In>>, __if_plain<_Init>...>>
_Out inclusive_scan(_In __first, _In __last, _Out __result, _Op __op = {}, _Init... __init) {
    return __gw::transform_inclusive_scan(__first, __last, __result, __op, __identity(), __init...);
}

template <class _In, class _Out, class _Type, class _Op, class _Map, class = __if_random<_In>,
          class = __if_assignable<_Out>, class = __if_plain<_Type>>
_Out transform_exclusive_scan(_In __first, _In __last, _Out __result, _Type __init, _Op __op, _Map __map) {
    const __index __count = __gw::__length(__first, __last);
    if (__count <= 0) return __result;
    const __present __output(__result, __count, true), __input(__first, __count);
    const __prefixes<_Type> __before(__count, __op, __gw::__terms_after(__init, __first, __op, __map));
    __before.__each_chunk([=](__index __start, __index __end, _Type *__own) mutable {
        _Type __total = __start == 0 ? _Type(__init) : _Type(__own[-1]);
        for (__index __i = __start; __i < __end; ++__i) {
            const _Type __term = __map(__gw::__at(__first, __i));
            __gw::__at(__result, __i) = __total;
            __total = __op(__total, __term);
        }
    });
    return __gw::__advanced(__result, __count);
}

template <class _In, class _Out, class _Type, class _Op = std::plus<>, class = __if_random<_In>,
          class = __if_assignable<_Out>, class = __if_plain<_Type>>
_Out exclusive_scan(_In __first, _In __last, _Out __result, _Type __init, _Op __op = {}) {
    return __gw::transform_exclusive_scan(__first, __last, __result, __init, __op, __identity());
}

template <class _In, class _Out, class _Test, class = __if_random<_In>, class = __if_assignable<_Out>>
_Out copy_if(_In __first, _In __last, _Out __result, _Test __test) {
    const __index __count = __gw::__length(__first, __last);
    if (__count <= 0) return __result;
    const __present __input(__first, __count);
    const __buffer<bool> __flags(__count);
    bool *const __kept = __flags.__data;
    __gw::__loop(__count, [=](__index __i) mutable { __kept[__i] = bool(__test(__gw::__at(__first, __i))); });
    const __prefixes<__index> __before(__count, std::plus<>(), [__kept](__index __i) -> __index { return __kept[__i]; });
    const __index __total = __before.__whole();
    if (__total == 0) return __result;
    const __present __output(__result, __total, true);
    __before.__each_chunk([=](__index __start, __index __end, __index *__own) {
        for (__index __i = __start, __place = __start == 0 ? 0 : __own[-1]; __i < __end; ++__i)
            if (__kept[__i]) __gw::__at(__result, __place++) = __gw::__at(__first, __i);
    });
    return __gw::__advanced(__result, __total);
}

// ---- Sorting

template <class _It, class _Less = std::less<>, class = __if_assignable<_It>>
void stable_sort(_It __first, _It __last, _Less __less = {}) {
    const __index __count = __gw::__length(__first, __last);
    if (__count < 2) return;
    const __buffer<__value<_It>> __one(__count), __other(__count);
    __gw::__loop(__count, [__first, __copy = __one.__data](__index __i) {
        __gw::__put<__value<_It>>(__copy + __i, __gw::__at(__first, __i));
    });
    const __value<_It> *__sorted = __gw::__merge_sort(__one.__data, __other.__data, __count, std::move(__less));
    __gw::copy(__sorted, __sorted + __count, __first);
}

template <class _It, class _Less = std::less<>, class = __if_assignable<_It>>
void sort(_It __first, _It __last, _Less __less = {}) {
    __gw::stable_sort(__first, __last, std::move(__less));
}
}

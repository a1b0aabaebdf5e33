// The loops that the parallel algorithms are made of. `#pragma gangway` is OpenACC that holds under -stdpar.
#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <iterator>
#include <memory>
#include <new>
#include <type_traits>
#include <utility>
#if __cplusplus >= 202002L
#include <ranges>
#endif

namespace __gw {
using __index = std::ptrdiff_t;

// From openacc.h, whose names the program may not expect.
extern "C++" {
int __device_type() __asm__("acc_get_device_type");
void *__allocate(std::size_t) __asm__("acc_malloc");
void __free(void *) __asm__("acc_free");
void __download(void *, const void *, std::size_t) __asm__("acc_memcpy_from_device");
void *__enter(const void *, std::size_t) __asm__("acc_copyin");
void __copy_out(const void *, std::size_t) __asm__("acc_copyout");
void __leave(const void *, std::size_t) __asm__("acc_delete");
}

inline bool __is_on_cpu() {
    constexpr int __acc_device_host = 2;
    return __device_type() == __acc_device_host;
}

// The traits of a view's iterator may say nothing of its values.
template <class _It, class _Stated = typename std::iterator_traits<_It>::value_type>
using __value = std::conditional_t<std::is_void_v<_Stated>, std::decay_t<decltype(*std::declval<_It>())>, _Stated>;

// Views have iterators that jump, whatever their category says.
template <class... _Its>
using __if_random = std::void_t<decltype(*(std::declval<_Its>() + (std::declval<_Its>() - std::declval<_Its>())))...>;

// What can wait in device memory between two kernels.
template <class _Type>
inline constexpr bool __is_plain =
    std::is_trivially_copy_constructible_v<_Type> && std::is_trivially_destructible_v<_Type>;
template <class _Type> using __if_plain = std::enable_if_t<__is_plain<_Type>>;

template <class _It> _It __advanced(const _It &__first, __index __count) {
    return __first + static_cast<decltype(__first - __first)>(__count);
}

template <class _It> inline constexpr bool __is_iota = false;
#if __cplusplus >= 202002L
template <class _It>
    requires std::is_integral_v<std::iter_value_t<_It>> && std::weakly_incrementable<std::iter_value_t<_It>>
inline constexpr bool __is_iota<_It> =
    std::is_same_v<_It, std::ranges::iterator_t<std::ranges::iota_view<std::iter_value_t<_It>>>> ||
    std::is_same_v<_It, std::ranges::iterator_t<std::ranges::iota_view<std::iter_value_t<_It>, std::iter_value_t<_It>>>>;
#endif

template <class _It> decltype(auto) __at(const _It &__first, __index __i) {
    // Its own arithmetic is in a wider type, up to 128 bits, which would hide that subscripts grow evenly.
    if constexpr (__is_iota<_It>) return static_cast<decltype(*__first)>(*__first + __i);
    else return *__gw::__advanced(__first, __i);
}

template <class _It> __index __length(const _It &__first, const _It &__last) {
    return static_cast<__index>(__last - __first);
}

template <class _Type> class __buffer {
public:
    explicit __buffer(__index __count) : __data(static_cast<_Type *>(__allocate(__count * sizeof(_Type)))) {
        if (!__data && __count > 0) std::__throw_bad_alloc();
    }
    __buffer(const __buffer &) = delete;
    ~__buffer() { __free(__data); }

    _Type __read(__index __i) const {
        alignas(_Type) char __bytes[sizeof(_Type)];
        __download(__bytes, __data + __i, sizeof(_Type));
        return *std::launder(reinterpret_cast<_Type *>(__bytes));
    }

    _Type *const __data;
};

template <class _Type> void __put(_Type *__place, const _Type &__value) { ::new (static_cast<void *>(__place)) _Type(__value); }

// Keeps a contiguous range on the device, for loops whose subscripts do not show what they touch.
// Of two for the same range, the written one must come first.
class __present {
public:
    template <class _It> __present(_It __first, __index __count, bool __written = false) : __is_written(__written) {
        if constexpr (std::is_pointer_v<decltype(std::__niter_base(__first))>) {
            __start = std::__niter_base(__first);
            __bytes = __count * sizeof(__value<_It>);
        }
        if (__bytes > 0) __enter(__start, __bytes);
    }
    __present(const __present &) = delete;
    ~__present() {
        if (__bytes > 0) __is_written ? __copy_out(__start, __bytes) : __leave(__start, __bytes);
    }

private:
    const void *__start = nullptr;
    std::size_t __bytes = 0;
    bool __is_written;
};

template <class _Body> void __loop(__index __count, _Body __body) {
#pragma gangway parallel loop
    for (__index __i = 0; __i < __count; ++__i) __body(__i);
}

template <class _Type, class _Term> _Type __sum(__index __count, _Type __total, _Term __term) {
#pragma gangway parallel loop reduction(+ : __total)
    for (__index __i = 0; __i < __count; ++__i) __total += __term(__i);
    return __total;
}

// The first index that passes the test, or `__count`.
template <class _Test> __index __first_passing(__index __count, _Test __test) {
    __index __least = __count;
#pragma gangway parallel loop reduction(min : __least)
    for (__index __i = 0; __i < __count; ++__i)
        if (__test(__i) && __i < __least) __least = __i;
    return __least;
}

// Any reduction: each lane folds its share, and then fewer lanes fold those, always in the same order.
template <class _Type, class _Op, class _Term> _Type __fold(__index __count, _Op __op, _Term __term) {
    constexpr __index __share = 32, __most_lanes = 1 << 17, __most_runs = 256;
    const bool __in_runs = __is_on_cpu();
    __index __lanes = std::min((__count + __share - 1) / __share, __in_runs ? __most_runs : __most_lanes);
    const __buffer<_Type> __totals(__lanes);
    __gw::__loop(__lanes, [=, __totals = __totals.__data](__index __lane) mutable {
        const __index __step = __in_runs ? 1 : __lanes, __start = __in_runs ? __lane * __count / __lanes : __lane;
        const __index __end = __in_runs ? (__lane + 1) * __count / __lanes : __count;
        _Type __total = __term(__start);
        for (__index __i = __start + __step; __i < __end; __i += __step) __total = __op(__total, __term(__i));
        __gw::__put(__totals + __lane, __total);
    });
    while (__lanes > 1) {
        const __index __end = std::exchange(__lanes, (__lanes + __share - 1) / __share);
        __gw::__loop(__lanes, [=, __totals = __totals.__data](__index __lane) mutable {
            _Type __total = __totals[__lane];
            for (__index __i = __lane + __lanes; __i < __end; __i += __lanes) __total = __op(__total, __totals[__i]);
            __gw::__put(__totals + __lane, __total);
        });
    }
    return __totals.__read(0);
}

// A sequence in chunks, with the total of all the terms up to the end of each. The operation need not commute.
template <class _Type> class __prefixes {
public:
    template <class _Op, class _Term>
    __prefixes(__index __count, _Op __op, _Term __term)
        : __count(__count), __size(__is_on_cpu() ? std::max<__index>(__count / 256, 1024) : 16),
          __chunks((__count + __size - 1) / __size), __totals(__chunks) {
        __each_chunk([=](__index __start, __index __end, _Type *__own) mutable {
            _Type __total = __term(__start);
            for (__index __i = __start + 1; __i < __end; ++__i) __total = __op(__total, __term(__i));
            __gw::__put(__own, __total);
        });
        if (__chunks > 1) __accumulate(__totals.__data, __chunks, __op);
    }

    // The body gets a chunk's bounds and the place of its total, which that of the chunk before precedes.
    template <class _Body> void __each_chunk(_Body __body) const {
        __gw::__loop(__chunks, [__body, __count = __count, __size = __size, __totals = __totals.__data](__index __chunk) mutable {
            const __index __start = __chunk * __size;
            __body(__start, __count - __start < __size ? __count : __start + __size, __totals + __chunk);
        });
    }

    // Hands each inclusive total to `__emit`.
    template <class _Op, class _Term, class _Emit> void __finish(_Op __op, _Term __term, _Emit __emit) const {
        __each_chunk([=](__index __start, __index __end, _Type *__own) mutable {
            _Type __total = __start == 0 ? _Type(__term(0)) : _Type(__op(__own[-1], __term(__start)));
            __emit(__start, __total);
            for (__index __i = __start + 1; __i < __end; ++__i) __emit(__i, __total = __op(__total, __term(__i)));
        });
    }

    _Type __whole() const { return __totals.__read(__chunks - 1); }

private:
    template <class _Op> static void __accumulate(_Type *__totals, __index __count, _Op __op) {
        const auto __term = [__totals](__index __i) { return __totals[__i]; };
        const auto __emit = [__totals](__index __i, const _Type &__total) { __gw::__put(__totals + __i, __total); };
        __prefixes(__count, __op, __term).__finish(__op, __term, __emit);
    }

    const __index __count, __size, __chunks;
    const __buffer<_Type> __totals;
};

// A stable merge sort between two buffers. Gives the one that has the result.
template <class _Type, class _Less> _Type *__merge_sort(_Type *__from, _Type *__to, __index __count, _Less __less) {
    constexpr __index __run = 8;
    __gw::__loop((__count + __run - 1) / __run, [=](__index __chunk) mutable {
        const __index __start = __chunk * __run, __end = __count - __start < __run ? __count : __start + __run;
        for (__index __i = __start + 1; __i < __end; ++__i) {
            _Type __held = __from[__i];
            __index __j = __i;
            for (; __j > __start && __less(__held, __from[__j - 1]); --__j) __gw::__put(__from + __j, __from[__j - 1]);
            __gw::__put(__from + __j, __held);
        }
    });
    const __index __longest_share = __is_on_cpu() ? 4096 : __run;
    for (__index __width = __run; __width < __count; __width *= 2, std::swap(__from, __to)) {
        const __index __share = std::min(__longest_share, 2 * __width);
        // Each lane finds where its share of the output starts in the two runs, and merges from there.
        __gw::__loop((__count + __share - 1) / __share, [=](__index __lane) mutable {
            const auto __cut = [__count](__index __i) { return __i < __count ? __i : __count; };
            const __index __out = __lane * __share, __start = __out & -(2 * __width);
            const __index __middle = __cut(__start + __width), __end = __cut(__start + 2 * __width);
            __index __left = __out - (__end - __middle) > __start ? __out - (__end - __middle) : __start;
            for (__index __high = __out < __middle ? __out : __middle; __left < __high;) {
                const __index __probe = (__left + __high) / 2;
                if (__less(__from[__middle + __out - __probe - 1], __from[__probe])) __high = __probe;
                else __left = __probe + 1;
            }
            __index __right = __middle + __out - __left;
            for (__index __i = __out; __i < __cut(__out + __share); ++__i) {
                const bool __takes_right = __left == __middle || (__right < __end && __less(__from[__right], __from[__left]));
                __gw::__put(__to + __i, __from[__takes_right ? __right++ : __left++]);
            }
        });
    }
    return __from;
}
}

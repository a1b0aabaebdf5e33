! CUDA Fortran's device intrinsics, which device code has without a USE. devlib/cuda_fortran.c defines them.
module cudadevice
  use gangway_cuda, only: dim3
  implicit none
  integer(4), parameter :: warpsize = 32

#define BOUND(routine) bind(c, name='__gw_cuda_' // adjustl(#routine))
#define SHUFFLE(routine, ty) ty function gw__##routine(var, lane, width) BOUND(routine); \
  ty, value :: var; integer(4), value :: lane; integer(4), intent(in), optional :: width; end function
#define ATOMIC(routine, ty) ty function gw__##routine(mem, val) BOUND(routine); \
  ty, intent(inout) :: mem; ty, value :: val; end function
#define SWAP(routine, ty) ty function gw__##routine(mem, comp, val) BOUND(routine); \
  ty, intent(inout) :: mem; ty, value :: comp, val; end function
#define INTEGERS(FORM, routine) FORM(routine##_i4, integer(4)); FORM(routine##_i8, integer(8))
#define NUMBERS(FORM, routine) INTEGERS(FORM, routine); FORM(routine##_r4, real(4)); FORM(routine##_r8, real(8))
! A condition may be logical or an integer.
#define VOTE(routine) interface routine; \
  integer(4) function gw__##routine##_l(holds) BOUND(routine); logical(4), value :: holds; end function; \
  integer(4) function gw__##routine##_i(holds) BOUND(routine); integer(4), value :: holds; end function; end interface
#define MASKED_VOTE(routine) interface routine; \
  integer(4) function gw__##routine##_l(mask, holds) BOUND(routine); \
  integer(4), value :: mask; logical(4), value :: holds; end function; \
  integer(4) function gw__##routine##_i(mask, holds) BOUND(routine); integer(4), value :: mask, holds; end function; \
  end interface
#define FENCE(routine) subroutine routine() BOUND(threadfence); end subroutine

  interface
    subroutine syncthreads() BOUND(syncthreads)
    end subroutine
    subroutine syncwarp(mask) BOUND(syncwarp)
      integer(4), intent(in), optional :: mask
    end subroutine
    FENCE(threadfence)
    FENCE(threadfence_block)
    FENCE(threadfence_system)
  end interface

  VOTE(syncthreads_count)
  VOTE(syncthreads_and)
  VOTE(syncthreads_or)
  VOTE(ballot)
  VOTE(anythread)
  VOTE(allthreads)
  MASKED_VOTE(ballot_sync)
  MASKED_VOTE(any_sync)
  MASKED_VOTE(all_sync)

  interface __shfl; NUMBERS(SHUFFLE, shfl); end interface
  interface __shfl_up; NUMBERS(SHUFFLE, shfl_up); end interface
  interface __shfl_down; NUMBERS(SHUFFLE, shfl_down); end interface
  interface __shfl_xor; NUMBERS(SHUFFLE, shfl_xor); end interface
  interface atomicadd; NUMBERS(ATOMIC, atomicadd); end interface
  interface atomicsub; NUMBERS(ATOMIC, atomicsub); end interface
  interface atomicmax; NUMBERS(ATOMIC, atomicmax); end interface
  interface atomicmin; NUMBERS(ATOMIC, atomicmin); end interface
  interface atomicexch; NUMBERS(ATOMIC, atomicexch); end interface
  interface atomicand; INTEGERS(ATOMIC, atomicand); end interface
  interface atomicor; INTEGERS(ATOMIC, atomicor); end interface
  interface atomicxor; INTEGERS(ATOMIC, atomicxor); end interface
  interface atomicinc; INTEGERS(ATOMIC, atomicinc); end interface
  interface atomicdec; INTEGERS(ATOMIC, atomicdec); end interface
  interface atomiccas; NUMBERS(SWAP, atomiccas); end interface
end module

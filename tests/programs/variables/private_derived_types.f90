! A private copy of a derived type has its default values, and allocatable components of its own.
! flags: -stdpar=gpu -mp=gpu -gpu=nomanaged
! with: parts/work_routines.f90
program private_derived_types
  use work_routines
  implicit none
  integer, parameter :: n = 400
  type(cell) :: c, many(40)
  type(scratch) :: s, pair(2)
  type(level) :: deep
  real(8), pointer :: p(:)
  real(8), target :: r(n)
  type(counter) :: guard
  integer, target :: k
  integer :: i

  c%weight = 7
  do concurrent (i = 1:n) local(c, many)
    c%value = i
    r(i) = c%value * c%weight + many(1 + mod(i, 40))%marks(2)
  end do
  if (any(r /= [(2 * i + 5, i = 1, n)])) error stop 1

  allocate(s%w(8), pair(1)%w(2), pair(2)%w(3), source=1d0)
  !$acc data copyout(r)
  !$acc parallel loop gang private(s) default(present)
  do i = 1, n
    !$acc loop vector
    do k = 1, size(s%w)
      s%w(k) = i
    end do
    r(i) = sum(s%w) + s%tag + s%cells(2)%weight + merge(1, 0, allocated(s%unused))
  end do
  !$acc end data
  if (any(r /= [(8 * i + 11, i = 1, n)]) .or. any(s%w /= 1)) error stop 2

  !$acc parallel loop gang firstprivate(pair, s)
  do i = 1, n
    pair(2)%w(1) = i
    call load(s, i)
    r(i) = sum(pair(2)%w) + sum(pair(1)%w) + s%w(8)
  end do
  if (any(r /= [(2 * i + 4, i = 1, n)]) .or. any(pair(2)%w /= 1)) error stop 3

  allocate(deep%inner(2))
  allocate(deep%inner(2)%w(3), source=1d0)
  !$omp target teams distribute parallel do firstprivate(deep) private(c, s) map(from: r)
  do i = 1, n
    deep%inner(2)%w(1) = i
    s%w = [1d0, 2d0]
    r(i) = sum(deep%inner(2)%w) + c%weight + size(s%w)
  end do
  if (any(r /= [(i + 6, i = 1, n)]) .or. any(deep%inner(2)%w /= 1)) error stop 4

  !$acc parallel loop private(s%w)
  do i = 1, n
    s%w = i
    r(i) = sum(s%w)
  end do
  if (any(r /= [(8 * i, i = 1, n)]) .or. any(s%w /= 1)) error stop 8

  call with_class(s)
  if (any(r /= 10) .or. any(s%w /= 1)) error stop 9

  k = 0
  !$omp target map(k) private(guard)
  guard%count => k
  !$omp end target
  if (k /= 1) error stop 10

  ! The type ends in padding.
  !$acc parallel loop
  do i = 1, 40
    many(i)%marks(3) = i
  end do
  if (many(40)%marks(3) /= 40) error stop 7

  p => r
  !$omp target teams distribute parallel do firstprivate(p) map(tofrom: r)
  do i = 1, n
    p(i) = -i
  end do
  if (r(n) /= -n) error stop 5

  !$acc parallel loop copyout(s)
  do i = 1, 8
    s%w(i) = i
  end do
  if (sum(s%w) /= 36 .or. allocated(s%unused)) error stop 6
contains
  subroutine with_class(any_scratch)
    class(scratch) :: any_scratch
    !$acc parallel loop firstprivate(any_scratch)
    do i = 1, n
      any_scratch%w(1) = 3
      r(i) = sum(any_scratch%w)
    end do
  end subroutine
end program

! Private allocatables, pointers and strings behave as Fortran's do: they are allocated, assigned and passed on.
! with: parts/work_routines.f90
program private_allocatables
  use work_routines
  implicit none
  integer, parameter :: n = 300
  real(8), allocatable :: part(:), work(:), table(:, :), fresh(:)
  real(8), pointer :: row(:)
  real(8), target :: x(n), r(n), grid(4, n)
  integer, allocatable :: total, held
  integer, pointer :: evens
  character(:), allocatable :: name
  character(6) :: word
  integer :: i, j, k, codes(n), calls(n)

  x = 2
  allocate(work(0:3), table(2, 3), total, evens)
  !$acc parallel loop private(part, work, held)
  do i = 1, n
    part = x(1:i)
    work = i
    work = work * 2
    if (mod(i, 2) == 0) part = [part, 1d0]
    held = lbound(work, 1) + size(part)
    r(i) = sum(part) + work(0) + held
    if (mod(i, 3) == 0) work = x(1:9)
  end do
  if (any(r /= [(5 * i + 2 * (1 - mod(i, 2)), i = 1, n)]) .or. allocated(part) .or. size(work) /= 4) error stop 1

  !$acc parallel loop gang private(fresh, work)
  do i = 1, n
    if (.not. allocated(fresh)) allocate(fresh(40))
    !$acc loop vector
    do k = 1, 40
      fresh(k) = i
    end do
    call regrow(work, 5, real(i, 8))
    r(i) = sum(fresh) + sum(work)
    deallocate(fresh)
  end do
  if (any(r /= [(45 * i, i = 1, n)])) error stop 2

  table = 3
  calls = 0
  !$acc parallel firstprivate(table)
  !$acc loop gang vector collapse(2) private(row, part)
  do i = 1, n
    do j = 1, 1
      row => grid(:, i)
      call fill(row, table(2, 3) * i)
      part = counted(calls(i))
    end do
  end do
  !$acc end parallel
  if (any(grid(4, :) /= [(3 * i, i = 1, n)]) .or. any(calls /= 1)) error stop 3

  !$acc kernels loop private(work)
  do i = 1, n
    work = grid(:, i) + 1
    r(i) = sum(work)
  end do
  if (any(r /= [(12 * i + 4, i = 1, n)])) error stop 4

  total = 5
  evens = 7
  !$acc parallel loop reduction(+:total, evens) private(name)
  do i = 1, n
    name = repeat('ab', 1 + mod(i, 2))
    total = total + len(name)
    if (mod(i, 2) == 0) evens = evens + 1
  end do
  if (total /= 5 + 3 * n .or. evens /= 7 + n / 2) error stop 5

  call with_dummies(word, x(n:1:-2), 3)
  if (any(codes /= [(7 + 4 * i, i = 1, n)])) error stop 6
contains
  subroutine with_dummies(text, backwards, bands)
    character(*) :: text
    real(8) :: backwards(:)
    integer :: bands, i, held
    real :: automatic(bands)
    !$acc data copyout(codes)
    !$acc parallel default(present)
    !$acc loop gang vector private(text, automatic, held)
    do i = 1, n
      text = ' '
      text(2:2) = achar(1)
      automatic = i
      held = iachar(text(2:2)) + len(text)
      codes(i) = held + int(sum(automatic))
    end do
    !$acc end parallel
    !$acc parallel
    !$acc loop gang vector private(backwards, held)
    do i = 1, n
      call fill(backwards, real(i, 8))
      held = int(backwards(size(backwards)))
      codes(i) = codes(i) + held
    end do
    !$acc end parallel
    !$acc end data
  end subroutine
end program

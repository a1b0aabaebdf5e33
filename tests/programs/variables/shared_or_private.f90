! Which copy of a variable a callee, a lane or a later loop gets.
! with: parts/setters.f90
module m
  implicit none
  integer :: scratch(4)
  !$acc declare create(scratch)
  type statistics
    integer :: steps, fixed(4)
    integer, allocatable :: total, bins(:)
  end type
contains
  subroutine fill(i)
    !$acc routine seq
    integer, value :: i
    scratch = [1, 2, 3, 4] * i
  end subroutine

  subroutine reverse(r)
    !$acc routine vector
    integer :: r(32), held(32), pass, i
    do pass = 1, 2
      !$acc loop vector
      do i = 1, 32
        if (pass == 1) held(i) = r(i)
        if (pass == 2) r(i) = held(33 - i)
      end do
    end do
  end subroutine
end module

program main
  use m
  use setters
  implicit none
  integer, allocatable :: column(:), many(:)
  !$acc routine(add_to) seq
  external :: add_to
  type(statistics) :: s
  integer :: r(32), d(32, 2), w(32), near(2), z, found, i, j, pass
  !$acc parallel loop private(scratch, near, z)
  do i = 1, 32
    z = i
    call fill(i)
    call inner
    r(i) = sum(scratch) + sum(near)
  end do
  if (r(7) /= 98) error stop 1

  found = 3
  !$acc kernels loop independent
  do j = 1, 32
    if (r(j) == 98) call add_to(found, r(j))
  end do
  if (found /= 101) error stop 2

  !$acc parallel loop gang private(w)
  do j = 1, 2
    do pass = 1, 2
      !$acc loop vector
      do i = 1, 32
        if (pass == 1) w(i) = i + j
        if (pass == 2) d(i, j) = w(33 - i)
      end do
    end do
    call reverse(d(:, j))
  end do
  if (any(d(:, 2) /= [(i + 2, i = 1, 32)])) error stop 3

  s = statistics(0, 1, 5, [0, 0])
  !$acc parallel loop reduction(+:s%fixed, s%total, s%bins)
  do j = 1, 32
    s%fixed(mod(j, 4) + 1) = s%fixed(mod(j, 4) + 1) + 1
    s%bins(mod(j, 2) + 1) = s%bins(mod(j, 2) + 1) + 1
    s%total = s%total + 1
  end do
  if (any(s%fixed /= 9) .or. any(s%bins /= 16) .or. s%total /= 37) error stop 4
  w = 2
  !$acc parallel loop reduction(+:w(1), w(5:6))
  do j = 1, 32
    w(1) = w(1) + w(3)
    w(5 + mod(j, 2)) = w(5 + mod(j, 2)) + 1
  end do
  if (any(w(1:7) /= [66, 2, 2, 2, 18, 18, 2])) error stop 6

  allocate (column(40), many(2000), source=0)
  !$acc parallel loop
  do concurrent (j = 1:32)
    call fill_all(column, j)
    call set_one(many, j)
    r(j) = column(j) + many(j)
  end do
  if (any(r /= [(2 * j, j = 1, 32)]) .or. sum(many) /= 16 * 33) error stop 7
  call component_named_earlier(s)
contains
  subroutine inner
    !$acc routine seq
    near = z + i
  end subroutine

  subroutine component_named_earlier(s)
    type(statistics) :: s
    integer :: k
    associate (steps => s%steps)
      !$acc parallel loop
      do k = 1, 32
        r(k) = steps
      end do
    end associate
    !$acc enter data copyin(s)
    !$acc serial
    s%steps = 4
    !$acc end serial
    !$acc parallel loop
    do k = 1, 32
      r(k) = r(k) + s%steps
    end do
    !$acc exit data delete(s)
    if (any(r /= 4)) error stop 5
  end subroutine
end program

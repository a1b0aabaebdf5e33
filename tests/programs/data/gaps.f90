! Only the named elements of a section are present. Those in its gaps are copied as if they had a mapping of their own.
program main
  implicit none
  type cell
    real(8) :: mass, heat
  end type
  real(8) :: q(3, 0:11)
  type(cell), target :: cells(12)
  real(8), pointer :: heat(:)
  integer :: i, step
  q = 1
  !$acc enter data copyin(q(1, :))
  q(2, :) = 5
  !$acc enter data copyin(q(2, 1:10))
  !$acc data copy(q(3, 1:10))
  !$acc parallel loop
  do i = 1, 10
    q(1, i) = q(2, i) + q(3, i)
    q(2, i) = 7
    q(3, i) = 8
  end do
  !$acc end data
  if (q(3, 4) /= 8) error stop 1
  !$acc exit data copyout(q(1, :))
  if (q(1, 4) /= 6) error stop 2
  !$acc exit data copyout(q(2, 1:10))
  if (q(2, 4) /= 7) error stop 3

  !$acc data copy(q(1, :))
  call add(q(2, :))
  !$acc end data
  if (q(2, 4) /= 8 .or. q(2, 11) /= 6) error stop 5

  !$acc enter data copyin(q(1, :))
  !$acc parallel loop copy(q(3, :))
  do i = 0, 11
    q(3, i) = i
  end do
  !$acc parallel loop
  do i = 1, 10
    q(2, i) = q(1, i) + q(3, i)
  end do
  !$acc exit data delete(q(1, :))
  if (q(2, 4) /= 10) error stop 6

  cells = cell(1, 2)
  heat => cells(2:11)%heat
  do step = 1, 3
    !$acc data copy(cells(:)%mass)
    !$acc kernels
    heat = heat + 1
    !$acc end kernels
    !$acc end data
  end do
  if (cells(5)%heat /= 5) error stop 4
contains
  subroutine add(row)
    real(8) :: row(:)
    !$acc kernels
    row = row + 1
    !$acc end kernels
  end subroutine
end program

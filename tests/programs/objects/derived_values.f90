! Device code makes, assigns and destroys values with default values and allocatable components.
! with: ../variables/parts/work_routines.f90
program derived_values
  use work_routines
  implicit none
  integer, parameter :: n = 60
  type(scratch) :: s, model, all(n)
  type(level) :: deep
  type(cell) :: cells(4, n)
  real(8) :: r(n)
  integer :: i

  allocate(model%w(4), source=2d0)
  !$acc parallel loop private(s, deep) copyin(model, model%w)
  do i = 1, n
    s = model
    s%w(1) = i
    allocate(deep%inner(2))
    deep%inner(2) = deep%inner(1)
    r(i) = sum(s%w) + deep%inner(2)%tag + with_local(i)
    deallocate(deep%inner)
  end do
  if (any(r /= [(3 * i + 15, i = 1, n)])) error stop 1

  do i = 1, n
    allocate(all(i)%w(4))
  end do
  !$acc parallel loop copyin(model, model%w)
  do i = 1, n
    all(i) = model
    all(i)%w(2) = i
  end do
  if (any(all(7)%w /= [2, 7, 2, 2])) error stop 2

  call fill_cells(cells)
  if (cells(3, 7)%value /= 7 .or. cells(3, 7)%weight /= 2) error stop 3
contains
  real(8) function with_local(i)
    !$acc routine seq
    integer, value :: i
    type(scratch) :: own, other
    own%w = [i, i]
    other = own
    own%w = 0
    with_local = sum(other%w)
  end function

  subroutine fill_cells(c)
    type(cell) :: c(:, :)
    !$acc parallel loop
    do i = 1, n
      c(:, i) = cell(i)
    end do
  end subroutine
end program

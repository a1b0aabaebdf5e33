! What other compilers accept: each slip means what its author meant.
! expect: warning line=47 word=associated
! info: `a(n,m)` is taken for all of the array
! info: so it does without that level
module settings
  implicit none
  integer, allocatable :: offset
  !$acc declare present(offset)
contains
  !$acc routine seq
  subroutine fill(address, value)
    integer(8), value :: address
    integer, value :: value
    real(8) :: scratch(2)
    pointer (place, scratch)
    place = address
    scratch(2) = value + offset
  end subroutine

  pure integer(8) function twice(n) result(doubled)
    integer, intent(in) :: n
    integer(8) :: doubled, factor
    integer n
    factor = 2
    doubled = factor * n
  end function
end module

program slips
  use settings
  use iso_c_binding
  implicit none
  integer, pointer :: table(:) => null()
  real(8), allocatable :: a(:, :)
  type cloud
    real, pointer :: ice(:) => null()
    logical :: clear(2)
    integer :: n = 7
  end type
  type(cloud) :: sky
  integer :: n, m, i, k, s

  n = 2
  m = 5
  offset = 10
  allocate(a(n, m), source=0d0)
  !$acc enter data create(table) if(allocated(table))
  !$acc update self(sky%ice) if(allocated(sky%ice))
  !$acc data copy(a(n, m)) copyin(offset)
  !$acc parallel loop gang vector default(none) private(s)
  do i = 1, m
    s = 0
    !$acc loop vector reduction(+:s)
    do k = 1, n
      s = s + i * k
    end do
    call fill(loc(a(1, i)), s)
  end do
  !$acc end data
  if (transfer(c_loc(a(1, 2)), 0_8) - transfer(c_loc(a), 0_8) /= 16 .or. .not. c_associated(c_loc(k))) error stop 4
  if (twice(sky%n) /= 14) error stop 5
  sky%clear = [.true., .false.]
  if (.not. sky%clear(1) == .TRUE. .or. sky % clear(n) .ne. associated(table) .or. '==' /= "==") error stop 2
  if (allocated(table) .or. corner(a, 2_8, 5_8) /= a(2, 5)) error stop 6
  if (count(sky%clear == .false.) /= 1 .or. allocated(a) /= sky%clear(merge(1, 2, .true. == .true.))) error stop 3
  if (any(a(2, :) /= [(3 * i + 10, i = 1, m)])) error stop 1
  call count_in(sky)
  if (sky%n /= 8) error stop 7
contains
  subroutine count_in(one)
    type(cloud), intent(in) :: one
    one%n = one%n + 1
  end subroutine

  real(8) function corner(x, rows, columns)
    real(8) :: x(rows, columns)
    integer(c_long) :: columns
    integer(kind=c_long), intent(in) :: rows
    corner = x(rows, columns)
  end function
end program

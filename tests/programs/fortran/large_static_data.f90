! Module, COMMON and saved data beyond 2 GiB links and is reached. Little of it is touched.
! flags: -mcmodel=medium
module large
  integer, parameter :: n = 280000000
  real(8) :: first(n)
end module

program large_static_data
  use large
  real(8) :: second(n), last(n)
  real(8), save :: third(n)
  common /one/ second
  common /two/ last
  first(n) = 1
  second(n) = 2
  last(n) = 4
  !$acc parallel loop copyin(first(n-7:), second(n-7:), last(n-7:)) copyout(third(n-7:))
  do i = n - 7, n
    third(i) = first(i) + second(i) + last(i)
  end do
  if (third(n) /= 7) error stop
end program

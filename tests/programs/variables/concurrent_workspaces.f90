! Scratch space of `do concurrent` in components at any depth, and behind calls from file to file and through a binding.
! flags: -O1 -stdpar=gpu -gpu=nomanaged
! with: parts/scratch_routines.f90 parts/workspaces.f90
! info: concurrent_workspaces.f90:51: warning: iterations may set and read the same elements of `g%many`
program main
  use workspaces
  implicit none
  integer, parameter :: n = 150
  type(owner) :: g
  type(space) :: own, sources(n)
  class(method), allocatable :: chosen
  real(8) :: a(n), line(40)
  integer :: i, k
  k = 2 + command_argument_count()
  allocate (plain_method :: chosen)
  allocate (g%one, g%many(3), g%aimed(40))
  allocate (g%one%w(40), g%many(2)%w(40))
  a = 0; line = 0

  do concurrent (i = 1:n)
    call column(line, i, a)
  end do
  call check(1)
  do concurrent (i = 1:n)
    call chosen%apply(line, i, a)
  end do
  call check(2)
  do concurrent (i = 1:n)
    call in_space(g%one, i, a(i))
  end do
  call check(3)
  do concurrent (i = 1:n)
    call in_space(g%many(k), i, a(i))
  end do
  call check(4)
  do concurrent (i = 1:n)
    call column(g%aimed, i, a)
  end do
  call check(5)
  do concurrent (i = 1:n)
    call in_owner(g, i, a(i))
  end do
  call check(6)
  !$acc kernels
  do concurrent (i = 1:n)
    call in_space(g%one, i, a(i))
  end do
  !$acc end kernels
  call check(7)

  do concurrent (i = 1:n)
    g%many(k)%w(:) = i
    a(i) = sum(g%many(k)%w)
  end do
  call check(8)
  g%many(k)%w = 0
  do concurrent (i = 1:n)
    g%many(k)%fixed = i
    a(i) = sum(g%many(k)%fixed) + g%many(k)%w(1)
  end do
  call check(9)
  do i = 1, n
    sources(i)%w = [(i, k = 1, 40)]
  end do
  own = sources(1)
  do concurrent (i = 1:n)
    own = sources(i)
    a(i) = sum(own%w)
  end do
  call check(10)
  do concurrent (i = 1:n)
    g%one = sources(i)
    a(i) = sum(g%one%w)
  end do
  call check(11)
contains
  subroutine check(part)
    integer :: part
    if (any(a /= [(40 * i, i = 1, n)])) error stop part
    a = 0
  end subroutine
end program

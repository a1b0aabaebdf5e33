! Components as private variables and as temporaries of `do concurrent`, and one that only an assignment reaches.
! flags: -stdpar=gpu
program components
  implicit none
  integer, parameter :: n = 200
  type pair
    integer :: first, second
  end type
  type solver
    integer :: steps
    real(8), allocatable :: work(:)
    real(8), allocatable :: factor
    character(:), allocatable :: label
  end type
  ! With a second component of its name, the assignment to `factor` is left to Flang's library.
  type other
    integer :: factor
  end type
  type(solver) :: s, t
  type(pair) :: pairs(4)
  integer :: r(n), i, j
  allocate (s%factor, t%factor, source=1d0)
  allocate (s%work(8), source=1d0)
  s%label = 'abcdef'

  !$acc parallel loop private(s%work, s%factor)
  do i = 1, n
    s%work = i
    s%factor = 2
    r(i) = int(sum(s%work) * s%factor)
  end do
  if (any(r /= [(16 * i, i = 1, n)]) .or. any(s%work /= 1) .or. s%factor /= 1) error stop 'private'

  !$acc serial
  t%factor = 7
  !$acc end serial
  if (t%factor /= 7) error stop 'assigned'

  do concurrent (j = 1:4)
    s%label(:) = repeat(' ', j)//'x'
    pairs = pair(j, j)
    do concurrent (i = 50 * j - 49:50 * j)
      r(i) = index(s%label, 'x') + pairs(mod(i, 4) + 1)%second
    end do
  end do
  if (any(r /= [((2 * j + 1, i = 1, 50), j = 1, 4)])) error stop 'temporaries'
  call spell(6, 'abcdef')
contains
  ! A copy of a string is as long as the original.
  subroutine spell(length, word)
    integer :: length, k
    character(length) :: word
    !$acc parallel loop firstprivate(word)
    do k = 1, length
      r(k) = iachar(word(k:k))
    end do
    if (r(length) /= iachar('f')) error stop 'string'
  end subroutine
end program

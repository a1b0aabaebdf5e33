program faults
  implicit none
  type grid
    real :: fixed(2, -1:1) = 0
    real, allocatable :: cells(:)
  end type
  type(grid) :: g(2)
  real :: a(0:4, 3), total, large
  character(4) :: word, words(2)
  integer :: fault, i, off(8)

  call get_command_argument(1, word)
  read (word, *) fault
  off = merge(1, 0, [(i == fault, i = 1, 8)])
  allocate (g(2)%cells(2:9), source=0.)
  a = 1
  total = 0
  words(2)(1:2) = word
  a(9:8, 1) = 0
  where (a(:, 1) > 5) a(:, 2) = a(:, 3)
  g(:)%fixed(2, 1) = 1

  a(4 + off(1), 1) = 1
  g(2)%fixed(1, -1 - off(2)) = 1
  g(2)%cells(2:10 + off(3):3) = 1
  call old(a, a, 3 - 3 * off(4))
  !$acc parallel loop copy(a(0:4, 1:3)) reduction(+:total)
  do i = 1, 3
    a(1, i + off(5)) = 1
    total = total + 1 / (a(2, i) - off(6))
    total = total + sqrt(a(2, i) - 2 * off(7))
    if (a(3, i) /= 1) total = total + 1 / (a(3, i) - 1)
  end do
  large = huge(large) / 6.5
  large = large * (total + off(8))
  if (total /= 6 .or. large < 1 .or. sum(g(2)%cells) /= 3) error stop 2
end

! Overlapping scratch space and a pointer in `do concurrent`, an absent reduction variable, a scalar under `use_device_addr`,
! compare-and-swap, and a `-` reduction on the host.
! flags: -stdpar=gpu -gpu=nomanaged -mp=gpu
! info: iterations set the same elements of `window`, so this loop runs in order
! info: iterations may set and read the same elements of `slots`, so this loop runs in order
program main
  integer, parameter :: n = 3000
  real(8), target :: a(n)
  real(8), pointer :: found
  real(8) :: window(n + 8), slots(4, 16), total
  integer :: width, first, second, seen, winners, losers
  logical :: has_won
  width = 4 + command_argument_count()
  do concurrent (j = 1:n)
    window(j:j + width - 1) = j
    a(j) = sum(window(j:j + width - 1))
  end do
  if (any(a /= [(4 * j, j = 1, n)])) error stop 1
  do concurrent (j = 1:n)
    slots(:width, mod(j, 16) + 1) = -j
    a(j) = sum(slots(:width, mod(j, 16) + 1))
  end do
  if (any(a /= [(-4 * j, j = 1, n)])) error stop 2

  do concurrent (j = 1:n)
    if (a(j) == -308) found => a(j)
  end do
  if (.not. associated(found, a(77))) error stop 3

  total = 0
  call number(a)
  call number(a, total)
  if (total /= n .or. a(9) /= 9) error stop 4

  !$omp target data map(total)
  !$omp target data use_device_addr(total)
  !$omp target has_device_addr(total)
  total = total + 1
  !$omp end target
  !$omp end target data
  !$omp end target data
  if (total /= n + 1) error stop 5

  first = 0; second = 0; winners = 0; losers = 0
  !$omp target teams distribute parallel do map(first, second) reduction(+: winners, losers) private(seen, has_won)
  do j = 1, 200
    seen = 0
    !$omp atomic compare capture
    if (first == 0) then
      first = j
    else
      seen = first
    end if
    !$omp end atomic
    !$omp atomic compare capture
    has_won = second == 0
    if (has_won) second = j
    !$omp end atomic
    if (has_won) winners = winners + 1
    if (seen /= 0) losers = losers + 1
  end do
  if (winners /= 1 .or. losers /= 199) error stop 6

  !$omp parallel do reduction( - : winners) num_threads(2)
  do j = 1, 5
    winners = winners - j
  end do
  if (winners /= -14) error stop 7
  call assign_component
contains
  subroutine assign_component
    type record
      integer :: tag, w(4)
    end type
    type holder
      integer, allocatable :: w(:)
    end type
    type owner
      type(record), allocatable :: v
      type(holder), allocatable :: h
    end type
    type(owner) :: g
    integer :: r(48), p, q
    allocate (g%v)
    do concurrent (p = 1:3)
      g%v = record(3, p)
      do concurrent (q = p * 16 - 15:p * 16)
        r(q) = sum(g%v%w) + g%v%tag
      end do
    end do
    if (any(r([1, 17, 48]) /= [7, 11, 15])) error stop 8
    allocate (g%h)
    allocate (g%h%w(40))
    do concurrent (p = 1:48)
      g%h%w = p
      r(p) = sum(g%h%w)
    end do
    if (any(r /= [(40 * p, p = 1, 48)])) error stop 9
  end subroutine

  subroutine number(v, count)
    real(8) :: v(:)
    real(8), optional :: count
    do concurrent (k = 1:size(v))
      v(k) = k
    end do
    !$acc parallel loop reduction(+:count)
    do i = 1, size(v)
      if (present(count)) count = count + 1
    end do
  end subroutine
end program

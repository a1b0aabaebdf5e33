! The host multiplies out the strides and origins of many arrays whose bounds all differ.
! info: Loop is cut into parts
! info: The host works out the arrays' strides
program own_bounds
  implicit none
  integer, allocatable, target :: u(:,:,:), v(:,:,:), w(:,:,:,:), r(:,:,:), s(:,:,:), pick(:,:)
  integer, pointer :: part(:,:,:)
  integer, allocatable :: right(:,:,:), other(:,:,:)
  integer, allocatable :: p(:,:,:), q(:,:,:), x(:,:,:), y(:,:,:)
  integer :: n, m, i, j, k, old, totals(2), total

  n = 37 + command_argument_count(); m = 9; old = 2
  allocate(u(0:n+1, 0:m+1, -1:4), v(-3:n, m, 3), w(n+5, -2:m, 0:3, 2), r(n, m, 3), s(2*n, 2*m, 3), pick(n, m))
  u = reshape([(mod(i * 7, 31), i = 1, size(u))], shape(u)); v = reshape([(mod(i, 13), i = 1, size(v))], shape(v))
  w = reshape([(i, i = 1, size(w))], shape(w)); s = reshape([(mod(i, 101), i = 1, size(s))], shape(s))
  pick = reshape([(1 + mod(i * 5, m), i = 1, size(pick))], shape(pick))
  part => s(2*n:1:-2, 2::2, :)
  allocate(right, other, mold=r)
  do concurrent (i = 1:n, j = 1:m, k = 1:3)
    right(i, j, k) = u(i-1, j, k) - u(i, j+1, k) * u(i+1, j-1, k-2) + v(i-4, pick(i, j), k) * part(i, j, k) + w(i+5, j-3, k-1, old)
    other(i, j, k) = w(i+2, j, k, old) + u(i, j, k+1)
  end do
  !$acc data copyin(u, v, s, pick) copy(w) copyout(r)
  !$acc parallel loop collapse(3)
  do k = 1, 3; do j = 1, m; do i = 1, n
    r(i, j, k) = u(i-1, j, k) - u(i, j+1, k) * u(i+1, j-1, k-2) + v(i-4, pick(i, j), k) * part(i, j, k) + w(i+5, j-3, k-1, old)
    w(i, j, k, 3 - old) = w(i+2, j, k, old) + u(i, j, k+1)
  end do; end do; end do
  !$acc end data
  if (any(r /= right) .or. any(w(1:n, 1:m, 1:3, 1) /= other)) error stop 'differs'

  ! The parts of a few long sums lie in a buffer, whose stride follows from the device's size.
  n = 1000 * n
  allocate(p(0:n, 2, 2), q(n, 0:2, 2), x(-1:n, 2, 0:2), y(n, 2, 3))
  p = 1; q = 2; x = 3; y = reshape([(mod(i, 11), i = 1, size(y))], shape(y))
  !$acc parallel loop
  do j = 1, old
    total = 0
    !$acc loop reduction(+:total)
    do i = 1, n
      total = total + p(i, j, old) + q(i, j, old) * x(i, j, old) + j * y(i, j, old)
    end do
    totals(j) = total
  end do
  if (any(totals /= [(7 * n + j * sum(y(:, j, 2)), j = 1, 2)])) error stop 'sums'
end

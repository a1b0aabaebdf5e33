module gas_laws
  implicit none
  type :: gas
    real(8) :: gamma = 2
  contains
    procedure :: pressure
  end type
  type, extends(gas) :: air
  end type
  type :: solver
    integer :: steps = 0
    class(gas), allocatable :: law
  contains
    procedure :: total
  end type
contains
  pure real(8) function pressure(self, energy)
    !$acc routine seq
    class(gas), intent(in) :: self
    real(8), intent(in) :: energy
    pressure = self%gamma * energy
  end function

  subroutine apply(law, p, second)
    class(gas), intent(in) :: law
    class(gas), intent(in), optional :: second
    real(8) :: p(:), energy
    integer :: i
    !$acc parallel loop private(energy) copyout(p)
    do i = 1, size(p)
      energy = i
      p(i) = law%pressure(energy)
      if (present(second)) p(i) = second%pressure(p(i))
    end do
  end subroutine

  real(8) function total(self, n)
    class(solver), intent(in) :: self
    integer :: n, i
    total = 0
    !$acc parallel loop reduction(+:total)
    do i = 1, n
      total = total + self%law%pressure(real(i, 8))
    end do
  end function
end module

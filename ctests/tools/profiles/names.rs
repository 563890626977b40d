//! Touches fresh memory in a method.

struct Grid(Vec<u8>);

impl Grid {
    #[inline(never)]
    fn touch(&mut self) {
        for cell in self.0.iter_mut().step_by(4096) {
            *cell = 1;
        }
    }
}

fn main() {
    let mut grid = Grid(vec![0; 16 << 20]);
    grid.touch();
    std::hint::black_box(grid);
}

//! Host arrays.

use approx::{assert_abs_diff_eq, assert_abs_diff_ne, assert_relative_eq, assert_ulps_eq};
use weft::glam::{BVec3, DVec3, IVec2, Mat2, Mat3, Quat, Vec2, Vec3, Vec4};
use weft::half::f16;
use weft::{AnyArray, Array, ElementType, ErrorKind, Literal, Matrix, Result, Vector};

#[test]
fn constructors_give_row_major_elements() -> Result<()> {
    assert_eq!(Array::<Vec3>::zeros([2])?.as_slice(), [Vec3::ZERO; 2]);
    assert_eq!(Array::filled([1, 2], f16::ONE)?.as_slice(), [f16::ONE; 2]);
    let table = Array::from_fn([2, 3], |index| (10 * index[0] + index[1]) as u8)?;
    assert_eq!(table.as_slice(), [0, 1, 2, 10, 11, 12]);
    assert_eq!((table.rank(), table.dim(1), table.len()), (2, 3, 6));
    assert_eq!(table, Array::from_vec([2, 3], vec![0, 1, 2, 10, 11, 12])?);
    assert_eq!(table, Array::from_literal([[0, 1, 2], [10, 11, 12]])?);
    assert_ne!(table, table.clone().reshape([3, 2])?);
    assert_eq!(Array::<bool>::zeros_like(&table)?, Array::filled([2, 3], false)?);
    assert!(Array::from_vec([2, 2], vec![1, 2, 3]).is_err());
    Ok(())
}

#[test]
fn multiples_of_a_step_must_fit() -> Result<()> {
    assert_eq!(Array::multiples([2, 2], -3_i16)?.as_slice(), [0, -3, -6, -9]);
    assert_eq!(Array::multiples([3], Vec2::new(0.5, 2.0))?[2], Vec2::new(1.0, 4.0));
    assert!(Array::multiples([4], 100_u8).is_err());
    Ok(())
}

#[test]
fn any_rank_and_empty_axes() -> Result<()> {
    let mut deep = Array::<i32>::zeros([2; 8])?;
    deep[[1, 0, 0, 0, 0, 0, 1, 1]] = 5;
    assert_eq!(deep.as_slice()[128 + 3], 5);
    assert_eq!(deep[&vec![1, 0, 0, 0, 0, 0, 1, 1][..]], 5);
    assert_eq!(Array::filled([], 7)?[[]], 7);
    let empty = Array::<Vec4>::zeros([2, 0, 3])?;
    assert!(empty.is_empty() && empty.get([0, 0, 0]).is_none());
    assert_eq!(empty.slice([1, 0, 1], [2, 0, 3])?.shape(), [1, 0, 2]);
    assert_eq!(Array::<u8>::zeros([1 << 20; 4]).unwrap_err().kind(), ErrorKind::Invalid);
    Ok(())
}

#[test]
fn an_index_is_checked_on_each_axis() -> Result<()> {
    let table = Array::multiples([2, 3], 1)?;
    assert_eq!([table.get([1, 2]), table.get([0, 3]), table.get([1])], [Some(&5), None, None]);
    assert_eq!(table.indexed_iter().nth(4), Some((vec![1, 1], &4)));
    Ok(())
}

#[test]
fn slices_exclude_their_ends_and_update_in_place() -> Result<()> {
    let mut cube = Array::multiples([2, 3, 4], 1)?;
    assert_eq!(cube.slice([1, 1, 2], [2, 3, 4])?, Array::from_literal([[[18, 19], [22, 23]]])?);
    cube.update_slice(&Array::from_literal([[[-1]], [[-2]]])?, [0, 2, 1])?;
    assert_eq!((cube[[0, 2, 1]], cube[[1, 2, 1]], cube.iter().filter(|&&x| x < 0).count()), (-1, -2, 2));
    assert!(cube.slice([0, 0, 0], [1, 4, 1]).is_err());
    assert!(cube.update_slice(&Array::zeros([1, 1, 2])?, [0, 0, 3]).is_err());
    Ok(())
}

#[test]
fn trailing_lists_make_up_the_element() -> Result<()> {
    assert_eq!(Array::<IVec2>::from_literal([[1, 2], [3, 4]])?.as_slice(), [IVec2::new(1, 2), IVec2::new(3, 4)]);
    assert_eq!(Array::<Mat2>::from_literal([[[1, 2], [3, 4]]])?[0].row(0), Vec2::new(1.0, 2.0));
    assert_eq!(Array::<Quat>::from_literal([[0, 0, 0, 1]])?[0], Quat::IDENTITY);
    assert_eq!(Array::<BVec3>::from_literal([[true, false, true]])?[0], BVec3::new(true, false, true));
    let wide = Array::<Matrix<u8, 2, 3>>::from_literal([[[1, 2, 3], [4, 5, 6]]])?;
    assert_eq!((wide[0], wide[0][[1, 0]]), (Matrix::from_cols([[1, 4], [2, 5], [3, 6]]), 4));
    assert_eq!(AnyArray::from(wide).to_literal(), Literal::from([[[1, 2, 3], [4, 5, 6]]]));
    assert_eq!(Array::<Vec3>::from_literal(Literal::List(vec![]))?.shape(), [0]);
    assert!(Array::<Vec3>::from_literal([[1, 2]]).is_err());
    Ok(())
}

#[test]
fn a_number_must_fit() -> Result<()> {
    assert_eq!(Array::<u64>::from_literal([u64::MAX])?[0], u64::MAX);
    assert_eq!(Array::<f32>::from_literal([0.1, f64::INFINITY])?.as_slice(), [0.1, f32::INFINITY]);
    assert!(Array::<i8>::from_literal([128]).is_err());
    assert!(Array::<i32>::from_literal([2.0]).is_err());
    assert!(Array::<f32>::from_literal([1e39]).is_err());
    assert!(Array::<bool>::from_literal([1]).is_err());
    let stored = AnyArray::from(Array::from_slice(&[DVec3::new(1.0, 2.0, 300.0)])?);
    assert_eq!(stored.convert::<i16>()?, Array::from_literal([[1, 2, 300]])?);
    assert!(stored.convert::<u8>().is_err());
    Ok(())
}

#[test]
fn erasing_the_type_copies_nothing() -> Result<()> {
    let array = Array::filled([3], Vector::from_array([1.0_f32, 2.0, 3.0]))?;
    let address = array.as_slice().as_ptr().addr();
    let any = AnyArray::from(array);
    assert_eq!(any.element_type(), ElementType::of::<Vec3>()?);
    assert!(any.as_slice::<[f32; 3]>().is_err());
    let array = any.into_array::<Vec3>()?;
    assert_eq!((array.as_slice().as_ptr().addr(), address % 64, array[2]), (address, 0, Vec3::new(1.0, 2.0, 3.0)));
    Ok(())
}

#[test]
fn printing() -> Result<()> {
    assert_eq!(Array::multiples([2, 2, 2], 1)?.to_string(), "[[[0, 1],\n  [2, 3]],\n [[4, 5],\n  [6, 7]]]");
    assert_eq!(Array::<u8>::zeros([2, 0])?.to_string(), "[[],\n []]");
    assert_eq!(format!("{:.2}", Array::filled([1], Vec2::new(1.0, 0.126))?), "[[1.00, 0.13]]");
    let shear = Mat3::from_cols(Vec3::X, Vec3::new(2.0, 1.0, 0.0), Vec3::Z);
    assert_eq!(Array::filled([], shear)?.to_string(), "[[1, 2, 0], [0, 1, 0], [0, 0, 1]]");
    Ok(())
}

#[test]
fn strings() -> Result<()> {
    let letters = Array::<String>::from_literal(["n", "é", "\""])?;
    assert_eq!(letters.to_string(), r#"["n", "é", "\""]"#);
    let spelt = letters.gather(&Array::<u8>::from_literal([[0, 1], [1, 1]])?)?;
    assert_eq!(spelt.join(1)?.as_slice(), ["né", "éé"]);
    assert_eq!(Array::from_slice(&[-1.5, 2.0])?.as_string()?.as_slice(), ["-1.5", "2"]);
    assert_eq!(letters.gather(&Array::from_slice(&[3])?).unwrap_err().kind(), ErrorKind::Fault);
    assert_eq!(AnyArray::from(letters).convert::<f16>().unwrap_err().kind(), ErrorKind::StringUse);
    assert_eq!(Array::<String>::from_literal([1]).unwrap_err().kind(), ErrorKind::StringUse);
    assert_eq!(Array::<i32>::from_literal(["1"]).unwrap_err().kind(), ErrorKind::StringUse);
    Ok(())
}

#[test]
fn approximate_equality_needs_equal_shapes() -> Result<()> {
    let (ones, nearly) = (Array::filled([2], Vec3::ONE)?, Array::filled([2], Vec3::splat(1.0 + f32::EPSILON))?);
    assert_relative_eq!(ones, nearly);
    assert_ulps_eq!(ones, nearly);
    assert_abs_diff_eq!(ones, nearly, epsilon = 1e-6);
    assert_abs_diff_ne!(ones, nearly, epsilon = 1e-8);
    assert_abs_diff_ne!(ones, Array::filled([1, 2], Vec3::ONE)?);
    Ok(())
}

#[cfg(feature = "ndarray")]
#[test]
fn ndarray_views_share_the_elements() -> Result<()> {
    let mut table = Array::multiples([2, 3], 1)?;
    table.view_mut()?[[1, 0]] = 30;
    assert_eq!(table[[1, 0]], 30);
    assert_eq!(Array::from_view(table.view()?.t())?.as_slice(), [0, 30, 1, 4, 2, 5]);
    Ok(())
}
